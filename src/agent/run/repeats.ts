import { textOf, toolCallsOf, type AssistantMessage, type ToolResultMessage } from '../../messages/messages.js';
import { withCode } from '../../guard/turn/outcome.js';

/** Notices a model that keeps making a call which keeps failing in the same way. Any success starts the count anew. */
export class Repeats {
  private failures?: Map<string, number>;
  private said?: Set<string>;

  constructor(private readonly most: number) {}

  /** Whether the model has said this before a step that failed, with no success since. */
  isRepeat(text: string): boolean {
    return this.said?.has(text) === true;
  }

  /** Throws once the model is stuck. */
  noteStep(answer: AssistantMessage, results: readonly ToolResultMessage[]): void {
    if (results.some(({ isError }) => !isError)) {
      this.failures = this.said = undefined;
      return;
    }
    const failures = (this.failures ??= new Map<string, number>());
    (this.said ??= new Set()).add(textOf(answer));
    const errors = new Map(results.map((result) => [result.toolCallId, textOf(result)]));
    const failed = new Map(
      toolCallsOf(answer).map((call) => [JSON.stringify([call.name, call.arguments, errors.get(call.id)]), call.name]),
    );
    for (const [failure, name] of failed) {
      const count = (failures.get(failure) ?? 0) + 1;
      failures.set(failure, count);
      if (count < this.most) continue;
      const reason = `The model's call to ${name} failed ${count} times in the same way (limits.repeatedFailures)`;
      throw withCode('stuck', new Error(reason));
    }
  }
}
