import { defineConfig } from 'vitest/config';
import { base } from '../../../vitest.config.js';

export default defineConfig({
  test: {
    ...base.test,
    include: ['test/package/*/*.check.ts'],
    globalSetup: ['test/package/install/setup.ts'],
  },
});
