import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import JSON5 from 'json5';
import * as z from 'zod';
import { messageOf } from '../../../operators/internal/errors.js';
import { describeIssues } from '../../messages/schema.js';
import { suggestFix } from '../../messages/options.js';

export const MANIFEST = 'openclaw.plugin.json';

/** What is only shown must not keep a plugin from loading. */
const label = z.string().optional().catch(undefined);
const paths = z.array(z.string()).optional();

const manifest = z.object({
  id: z.string().trim().min(1),
  name: label,
  description: label,
  version: label,
  kind: z
    .union([z.string(), z.array(z.string())])
    .optional()
    .catch(undefined),
  configSchema: z.record(z.string(), z.unknown()).optional(),
  hooks: paths.catch(undefined),
  channels: z.array(z.unknown()).optional().catch(undefined),
  providers: z.array(z.unknown()).optional().catch(undefined),
  skills: z.array(z.unknown()).optional().catch(undefined),
});

const packageJson = z.object({
  name: label,
  description: label,
  version: label,
  main: label,
  openclaw: z.object({ extensions: paths, runtimeExtensions: paths }).optional(),
});

export type Manifest = z.infer<typeof manifest>;
export type PackageJson = z.infer<typeof packageJson>;

function read<Value>(file: string, schema: z.ZodType<Value>): Value | undefined {
  if (!existsSync(file)) return undefined;
  let value: unknown;
  try {
    value = JSON5.parse(new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file)));
  } catch (error) {
    throw new Error(`${file} cannot be read as JSON5 in UTF-8: ${messageOf(error)}`, { cause: error });
  }
  const parsed = schema.safeParse(value, { error: suggestFix });
  if (!parsed.success) throw new Error(`${file}: ${describeIssues(parsed.error)}`);
  return parsed.data;
}

export const readManifest = (dir: string): Manifest | undefined => read(join(dir, MANIFEST), manifest);

export const readPackage = (dir: string): PackageJson | undefined => read(join(dir, 'package.json'), packageJson);
