import { z } from 'zod';
import type { ToolCallEvent } from '../hooks/events.js';
import { fitsAny } from '../hooks/names.js';
import type { Plugin } from '../hooks/plugin.js';
import { checkOptions, oneOrMore, textOrRegExp, toRegExp } from './options.js';

type Action = 'allow' | 'deny' | 'ask';

export interface ToolRule {
  /** Names, or patterns such as `web_*`. */
  readonly tool: string | readonly string[];
  /** By an argument's name, or a path such as `options.mode`: what its value has to match. All have to. */
  readonly args?: Readonly<Record<string, RegExp | string>>;
  readonly action: Action;
  /** Told to the model on `deny`, and to the approver on `ask`. */
  readonly reason?: string;
}

export interface ToolPolicyOptions {
  /** The first that fits a call decides it. */
  readonly rules?: readonly ToolRule[];
  /** For a call that no rule fits. Default `allow`. */
  readonly default?: Action;
}

const action = z.enum(['allow', 'deny', 'ask']);
const rule = z.strictObject({
  tool: oneOrMore(z.string().min(1)),
  args: z.record(z.string(), textOrRegExp.transform(toRegExp)).optional(),
  action,
  reason: z.string().optional(),
});
const schema = z.strictObject({ rules: z.array(rule).default([]), default: action.default('allow') });
type Rule = z.infer<typeof rule>;

/** The values at a path, as text. A list, at any level, gives each of its items; what is absent gives `undefined`. */
function valuesAt(value: unknown, path: string): (string | undefined)[] {
  if (Array.isArray(value)) return value.flatMap((item) => valuesAt(item, path));
  if (path === '') return [typeof value === 'string' ? value : JSON.stringify(value)];
  const fields = Object(value) as Record<string, unknown>;
  // A name may hold dots. Every reading counts, or a decoy under one would hide the value under another.
  const names = Object.keys(fields).filter((name) => path === name || path.startsWith(`${name}.`));
  return names.length > 0 ? names.flatMap((name) => valuesAt(fields[name], path.slice(name.length + 1))) : [undefined];
}

function fitsCall({ tool, args = {}, action }: Rule, { toolName, params }: ToolCallEvent): boolean {
  if (!fitsAny(toolName, tool)) return false;
  return Object.entries(args).every(([path, pattern]) => {
    const found = valuesAt(params, path).map((value) => value !== undefined && pattern.test(value));
    // One harmless item must neither get a list allowed nor keep it from being denied.
    return found.includes(true) && (action !== 'allow' || !found.includes(false));
  });
}

/**
 * Allows, denies or asks about each tool call. It is a final guard, so it judges exactly what would run.
 *
 * @example
 * hooks.use(toolPolicy({ rules: [{ tool: 'bash', args: { command: /\brm\b/ }, action: 'ask' }] }));
 */
export function toolPolicy(options: ToolPolicyOptions): Plugin {
  const checked = checkOptions('tool-policy', schema, options);
  const rules: Rule[] = [...checked.rules, { tool: ['*'], action: checked.default }];

  return {
    id: 'tool-policy',
    register(api) {
      /** By session: the rules and tools for which someone answered `allow-always`. */
      const granted = new Map<string | undefined, Set<string>>();
      api.on('session_end', ({ sessionKey }) => granted.delete(sessionKey));

      api.on(
        'before_tool_call',
        (call, { sessionKey }) => {
          const at = rules.findIndex((one) => fitsCall(one, call));
          const { action, reason } = rules[at] as Rule;
          const grant = `${at} ${call.toolName}`;
          if (action === 'allow' || granted.get(sessionKey)?.has(grant)) return undefined;
          if (action === 'deny') {
            return { block: true, blockReason: reason ?? `The tool policy denies this call to ${call.toolName}.` };
          }
          const onResolution = (resolution: string): unknown =>
            resolution === 'allow-always' && granted.set(sessionKey, new Set(granted.get(sessionKey)).add(grant));
          return { requireApproval: { title: `Run ${call.toolName}?`, description: reason, onResolution } };
        },
        { final: true },
      );
    },
  };
}
