import type { TestProject } from 'vitest/node';
import { someServer } from './postgres.js';

declare module 'vitest' {
  interface ProvidedContext {
    serverUrl: string;
  }
}

export default async function setup(project: TestProject) {
  const server = await someServer();
  project.provide('serverUrl', server.url);
  return () => server.close();
}
