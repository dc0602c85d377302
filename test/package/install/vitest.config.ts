import { defineConfig } from 'vitest/config';
import base from '../../../vitest.config.js';

export default defineConfig({
  test: { ...base.test, include: ['test/package/install/*.check.ts'], globalSetup: [], hookTimeout: 900_000 },
});
