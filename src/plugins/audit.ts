import { asyncScheduler } from 'rxjs';
import * as z from 'zod';
import type { HookContext } from '../messages/context.js';
import type { OutboundKind } from '../hooks/events.js';
import type { Params } from '../messages/messages.js';
import type { Plugin } from '../hooks/plugin.js';
import type { ApprovalRecord } from '../hooks/results.js';
import { ownWordsIn, type Trace } from '../hooks/trace.js';
import { rehearsal } from '../hooks/rehearsal.js';
import { callback, checkOptions } from '../messages/options.js';

export const AUDIT_VERSION = 1;

/** What a line of the record is about. A handler that changed nothing or was skipped has no `decision`. */
export type AuditEntry =
  | ({ readonly type: 'decision' } & Pick<
      Trace,
      'hook' | 'pluginId' | 'outcome' | 'reason' | 'failedClosed' | 'asked' | 'shadow' | 'toolCallId'
    >)
  | {
      readonly type: 'tool';
      readonly toolName: string;
      readonly toolCallId?: string;
      readonly status: 'ok' | 'error' | 'blocked' | 'denied' | 'deferred';
      /** It takes up a deferred call, whose own line has this `toolCallId`. */
      readonly deferredAs?: string;
      /** Each request, and who answered it. A note is text, and is kept under `raw`. */
      readonly approvals?: readonly ApprovalRecord[];
      readonly params?: Params;
    }
  | {
      readonly type: 'delivery';
      readonly kind?: OutboundKind;
      readonly messageId?: string;
      readonly success: boolean;
      readonly content?: string;
    };

/** One line of the record. */
export type AuditRecord = AuditEntry & {
  readonly version: number;
  readonly time: string;
  /** The `text` option that the line was written under. */
  readonly text: 'none' | 'guarded' | 'raw';
  readonly runId?: string;
  readonly sessionKey?: string;
  readonly senderId?: string;
};

export interface AuditOptions {
  /** Keeps a record. `jsonlFile` from `turnstream/node` gives one that appends to a file. */
  readonly write: (record: AuditRecord) => unknown;
  /**
   * `guarded` adds delivered text. `raw` adds tools' arguments, approvers' notes and handlers' errors too. Default
   * `none`, under which a veto's reason is still kept as its plugin wrote it.
   */
  readonly text?: AuditRecord['text'];
}

const schema = z.strictObject({
  write: callback<AuditOptions['write']>(),
  text: z.enum(['none', 'guarded', 'raw']).default('none'),
});

/**
 * Records what every plugin decided or, as a shadow, would have, each tool call and each delivery.
 *
 * @example
 * hooks.use(audit({ write: jsonlFile('audit.jsonl') }));
 */
export function audit(options: AuditOptions): Plugin {
  const { write, text } = checkOptions('audit', schema, options);
  const raw = text === 'raw';
  const keep = ({ runId, sessionKey, senderId }: Partial<HookContext>, entry: AuditEntry): unknown => {
    if (rehearsal()) return undefined;
    const time = new Date(asyncScheduler.now()).toISOString();
    return write({ version: AUDIT_VERSION, time, text, runId, sessionKey, senderId, ...entry });
  };

  return {
    id: 'audit',
    register(api) {
      // It decides nothing, so its records are all that could follow from it.
      if (api.shadow) return;
      api.trace$.subscribe((trace) => {
        const { hook, pluginId, outcome, failedClosed, asked, shadow, toolCallId } = trace;
        if (outcome === 'ok' || outcome === 'skipped' || pluginId === api.id) return;
        const reason = raw ? trace.reason : ownWordsIn(trace);
        return keep(trace, {
          type: 'decision',
          hook,
          pluginId,
          outcome,
          reason,
          failedClosed,
          toolCallId,
          ...(asked && { asked }),
          ...(shadow && { shadow }),
        });
      });

      api.on('after_tool_call', (call, ctx) => {
        const { toolName, toolCallId, params, error, deferredAs, status = error === undefined ? 'ok' : 'error' } = call;
        const approvals = call.approvals?.map(({ note, ...record }) => ({ ...record, ...(raw && note && { note }) }));
        return keep(ctx, {
          ...{ type: 'tool', toolName, toolCallId, status: status === 'aborted' ? 'error' : status },
          ...(deferredAs && { deferredAs }),
          ...(approvals && { approvals }),
          ...(raw && { params }),
        });
      });
      api.on('message_sent', ({ kind, messageId, success, content }, ctx) =>
        keep(ctx, { type: 'delivery', kind, messageId, success, ...(text !== 'none' && { content }) }),
      );
    },
  };
}
