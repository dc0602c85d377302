import * as z from 'zod';
import type { Plugin } from '../../hooks/plugin.js';
import { checkOptions } from '../../messages/options.js';
import { actionSchema, fitsCall, ruleSchema, type Rule, type ToolAction, type ToolRule } from './rule.js';
import { toolCheck, warningsAbout } from './warnings.js';

export interface ToolPolicyOptions {
  /** The first that fits a call decides it. */
  readonly rules?: readonly ToolRule[];
  /** For a call that no rule fits. Default `allow`. */
  readonly default?: ToolAction;
}

const schema = z.strictObject({ rules: z.array(ruleSchema).default([]), default: actionSchema.default('allow') });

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
      const warn = (warning: string): void => api.logger.warn(`tool-policy: ${warning}`);
      warningsAbout(checked.rules).forEach(warn);
      const check = toolCheck(checked.rules, warn);
      if (checked.rules.length > 0) api.on('llm_input', ({ tools = [] }) => check(tools));

      /** By session: the rules and tools for which someone answered `allow-always`. */
      const granted = new Map<string | undefined, Set<string>>();
      api.on('session_end', ({ sessionKey }) => granted.delete(sessionKey));

      api.on(
        'before_tool_call',
        (call, { sessionKey }) => {
          const at = rules.findIndex((one) => fitsCall(one, call));
          const { action, reason, deferred, timeoutMs } = rules[at] as Rule;
          const grant = `${at} ${call.toolName}`;
          if (action === 'allow' || granted.get(sessionKey)?.has(grant)) return undefined;
          if (action === 'deny') {
            return { block: true, blockReason: reason ?? `The tool policy denies this call to ${call.toolName}.` };
          }
          const onResolution = (resolution: string): unknown =>
            resolution === 'allow-always' && granted.set(sessionKey, new Set(granted.get(sessionKey)).add(grant));
          const wait = { ...(deferred && { deferred }), ...(timeoutMs && { timeoutMs }) };
          return { requireApproval: { title: `Run ${call.toolName}?`, description: reason, ...wait, onResolution } };
        },
        { final: true },
      );
    },
  };
}
