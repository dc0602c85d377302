// A guard's question as an interrupt. LangGraph then runs the call's task again, and gives back the answers in their order.
import { getConfig, getCurrentTaskInput, GraphValueError, interrupt, isGraphInterrupt } from '@langchain/langgraph';
import * as z from 'zod';
import type { ApprovalRequest, GuardedTurn, JudgeOptions } from '../../guard/index.js';
import { approvalDecision, approvalReply, type ApprovalReply } from '../../hooks/results.js';
import { jsonOf } from '../../messages/json-text.js';
import type { Params } from '../../messages/messages.js';
import { fieldsOf, listOf, parsed } from '../../messages/json.js';
import type { HostCall } from '../context.js';

/** The value of the interrupt for a call that needs approval. Its text is as a person may see it. */
export interface ApprovalInterrupt {
  readonly type: 'turnstream.approval';
  readonly toolName: string;
  readonly toolCallId: string;
  /** What the tool will run with. */
  readonly params: Params;
  /** One answer is for all of them. */
  readonly requests: readonly Pick<
    ApprovalRequest,
    'id' | 'pluginId' | 'title' | 'description' | 'severity' | 'allowedDecisions' | 'expiresAt'
  >[];
}

/** How often a task has been interrupted by us, and for what last. */
interface Asked {
  readonly times: number;
  readonly requests: readonly ApprovalRequest[];
}

export const APPROVAL = 'turnstream.approval';
const ASKED = 'interrupts';
const responseSchema = z.union([approvalDecision, approvalReply]);

const replyFrom = (answer: z.infer<typeof responseSchema>): ApprovalReply =>
  typeof answer === 'string' ? { decision: answer } : answer;

/** One call's task, from its verdict to its end. */
export class Approval {
  private readonly task = String(getConfig().configurable?.checkpoint_ns);
  private asked?: Asked;

  constructor(
    private readonly guard: GuardedTurn,
    private readonly call: HostCall,
    /** How many calls the model's answer has. */
    private readonly calls: number,
  ) {}

  /** Has the call judged, and throws the interrupt if a person has to be asked. Where nobody can be, `runTool` will deny it. */
  async seek(options: JudgeOptions): Promise<void> {
    const { guard, call } = this;
    this.asked = guard.memo<Asked>(ASKED).get(this.task);
    const { times = 0, requests = [] } = this.asked ?? {};
    let reply = this.asked || !options.resume ? undefined : denialInCheckpoint();
    for (let time = 0; time < times; time++) reply = this.interrupt(requests);
    const verdict = await (reply ? guard.answer(call, reply) : guard.judge(call, options));
    if (verdict.action === 'ask') await this.ask(verdict.requests, times);
  }

  /** The tool has an interrupt of its own. */
  pause(): void {
    this.keep(this.asked ?? { times: 0, requests: [] });
  }

  end(): void {
    if (this.asked) this.keep(undefined);
  }

  private async ask(requests: readonly ApprovalRequest[], before: number): Promise<void> {
    const { guard, call } = this;
    const deny = (why: string): void =>
      guard.warn(`A call to ${call.toolName} was denied: a guard wants it approved, and ${why}, or give ctx.approve`);
    if (this.calls > 1 && !('lg_tool_call' in fieldsOf(getCurrentTaskInput())))
      return deny('an answer could be taken for another call, since they share one task. Leave out version: "v1"');
    for (let times = before + 1; ; times++) {
      try {
        this.interrupt(requests);
      } catch (error) {
        if (error instanceof GraphValueError) return deny('an interrupt needs a checkpointer. Give the agent one');
        if (!isGraphInterrupt(error)) throw error;
        this.keep({ times, requests });
        await guard.defer(call);
        throw error;
      }
      guard.warn(
        'An approval is asked again, since what it answered is not known here. Give every process the same ctx.store',
      );
    }
  }

  private interrupt(requests: readonly ApprovalRequest[]): ApprovalReply {
    const { toolName, toolCallId } = this.call;
    const value: ApprovalInterrupt = {
      type: APPROVAL,
      toolName,
      toolCallId,
      params: this.guard.show(this.guard.mask({ toolName, toolCallId, params: { ...requests[0]?.params } })),
      requests: requests.map(({ id, pluginId, title, description, shown, severity, allowedDecisions, expiresAt }) => ({
        ...{ id, pluginId, title, description, severity, allowedDecisions, expiresAt },
        ...shown,
      })),
    };
    return replyFrom(interrupt(value, { responseSchema }));
  }

  private keep(asked: Asked | undefined): void {
    // The arguments may be instances of a class, which a memo cannot hold.
    this.guard.memo<Asked>(ASKED).set(this.task, (this.asked = asked && (parsed(jsonOf(asked)) as Asked)));
  }
}

/** A no holds even in a process that does not know the question, and whose guards would not ask. */
function denialInCheckpoint(): ApprovalReply | undefined {
  const { resume, nullResume } = fieldsOf(getConfig().configurable?.__pregel_scratchpad);
  const { data } = responseSchema.safeParse(nullResume ?? listOf(resume).at(-1));
  return data && replyFrom(data).decision === 'deny' ? replyFrom(data) : undefined;
}
