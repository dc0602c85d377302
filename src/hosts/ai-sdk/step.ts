import type { LanguageModelV3CallOptions } from '@ai-sdk/provider';
import {
  catchError,
  concat,
  defer,
  EMPTY,
  from,
  ignoreElements,
  mergeMap,
  Observable,
  of,
  takeLast,
  takeWhile,
  tap,
  throwError,
} from 'rxjs';
import { PROMPT_POINTS, type Denial, type GuardedTurn, type StartedCall } from '../../guard/index.js';
import type { ModelName } from '../../messages/model.js';
import type { ToolSpec } from '../../messages/tool.js';
import { fieldsOf, parsed } from '../../messages/json.js';
import { Answer } from './answer.js';
import { authorsOf } from './authors.js';
import { guardedCitations } from '../citations.js';
import { RUNS_ELSEWHERE, type Guards } from '../context.js';
import { runsGuarded } from './marks.js';
import { conversationOf, deniedIn } from './conversation.js';
import { blockOf, finishAs, type Part } from './parts.js';
import { withRequest } from '../request.js';
import { withOffered, writer } from './request.js';
import { withThoughts } from './thoughts.js';
import { SpanningTurn } from './spanning-turn.js';
import { flatEach } from '../streams.js';

/** One call that the SDK makes to a guarded model. */
export interface Step extends Guards {
  readonly name: ModelName;
  readonly options: LanguageModelV3CallOptions;
  readonly streams: boolean;
  /** Cold: calls the real model. */
  readonly call: (options: LanguageModelV3CallOptions, guard: GuardedTurn) => Observable<Part>;
}

type Give = (part: Part) => void;
type Tool = NonNullable<LanguageModelV3CallOptions['tools']>[number];

const NOT_GIVEN = 'was not given to guardTools (on Mastra, guardProcessor guards the tools that it adds)';

const specOf = (tool: Tool): ToolSpec =>
  tool.type === 'function'
    ? { name: tool.name, description: tool.description ?? '', parameters: { ...tool.inputSchema } }
    : { name: tool.name, description: '', parameters: {} };

/** Undefined for a tool that `guardTools` has not seen. */
const isGuarded = (tool: Tool | undefined): boolean | undefined =>
  tool && runsGuarded.get((tool.type === 'provider' ? tool.args : tool.providerOptions) ?? tool);

function refuse(turn: SpanningTurn, { code, message: delta }: Denial, give: Give): Observable<never> {
  turn.end();
  if (delta) blockOf('text', 'notice', delta).forEach(give);
  give(finishAs('content-filter', code));
  return EMPTY;
}

/** Cold: makes the call, and gives the SDK what the guards leave of its answer. */
function ask(
  turn: SpanningTurn,
  step: Step,
  call: StartedCall,
  sent: LanguageModelV3CallOptions,
  give: Give,
): Observable<unknown> {
  const { guard } = turn;
  const toolNamed = (toolName: string): Tool | undefined => sent.tools?.find(({ name }) => name === toolName);
  const guardedAs = (toolName: string): boolean | undefined => isGuarded(toolNamed(toolName));
  // The app may repair a name that is no tool's, into that of any.
  const mayRunUnguarded = (toolName: string): boolean =>
    toolNamed(toolName) ? !guardedAs(toolName) : !(sent.tools ?? []).every(isGuarded);
  const answer = new Answer(guard, step, give, mayRunUnguarded);
  let streamEnded = false;
  let answered: object | undefined;
  const text$ = concat(
    step.call(sent, guard).pipe(
      flatEach((part) => answer.read(part)),
      takeWhile(({ type }) => type !== 'finish', true),
      flatEach(call.read),
    ),
    defer(() => ((streamEnded = true), (answered = call.end()), EMPTY)),
  );
  const close = (sources: readonly Part<'source'>[]): void => {
    const { unified } = (answer.finish as Part<'finish'>).finishReason;
    const cut = unified !== 'stop' && unified !== 'tool-calls';
    const { calls } = answer;
    const { status, code } = guard.outcome;
    const expected = calls.map(({ toolCallId: id, toolName, input, providerExecuted }) => ({
      id,
      input: parsed(input),
      guarded: providerExecuted ? undefined : guardedAs(toolName),
      misnamed: !toolNamed(toolName),
    }));
    const goesOn = calls.length > 0 && !cut;
    answer.thoughts.keep(goesOn, step.options.prompt);
    if (calls.length > 0) turn.awaitResults(expected);
    // The SDK runs no call of an answer that was cut short, but asks about each, and must find a turn that has ended.
    if (cut && calls.length > 0) guard.end();
    else if (!goesOn) turn.end();
    answer.close({ sources, veto: status === 'cancelled' && !goesOn ? code : undefined });
  };
  const shown$ = text$.pipe(
    tap({ error: (error: unknown) => call.fail(error) }),
    guard.text({ whole: !step.streams, json: sent.responseFormat?.type === 'json' && answer.guarded }),
    tap((text) => answer.guarded && answer.text.show(text)),
  );
  return concat(shown$, defer(() => guardedCitations(guard, answer.sources)).pipe(tap(close))).pipe(
    catchError((error: unknown) => {
      // What the provider told in its stream, the SDK is told in ours.
      const told = !answered && (streamEnded || answer.error !== undefined);
      if (!told || guard.ended) return throwError(() => error);
      turn.failed(error, answer.error !== undefined);
      answer.close({ failed: true });
      return EMPTY;
    }),
  );
}

/** Cold: the answer's parts as the SDK may have them. Unsubscribing before their end aborts the turn. */
export const guardedStep = (step: Step): Observable<Part> =>
  new Observable((subscriber) => {
    const { name, options } = step;
    const give: Give = (part) => subscriber.next(part);
    const { prompt } = options;
    const { said, signals, options: more, warning } = authorsOf(step, options);
    const conversation = conversationOf(said);
    const turn = SpanningTurn.of(step, conversation, options.abortSignal, {
      modelProviderId: name.provider,
      modelId: name.model,
      ...more,
    });
    const { guard } = turn;
    const denied$ = from(deniedIn(prompt.slice(-1))).pipe(
      mergeMap((call) => guard.answer(call, 'deny')),
      ignoreElements(),
    );
    if (warning && guard.hasHandlers('before_agent_run')) guard.warn(warning);
    const admission$ = concat(
      turn.admitted ? of(undefined) : guard.admit(conversation),
      ...turn
        .unshown(signals.map((one) => conversationOf([one])))
        .map(({ content, files }) => guard.admit({ ...conversation, content, files, trusted: false })),
    ).pipe(takeLast(1));

    const callModel = (): Observable<unknown> => {
      turn.admitted = true;
      const whole = withThoughts(guard, prompt, guard.hasHandlers(...PROMPT_POINTS));
      const own = whole.every((message, at) => message === said[at]) ? conversation : conversationOf(whole);
      const offered = withOffered({ ...options, prompt: whole }, guard);
      const { tools = [] } = offered;
      for (const tool of tools.filter((one) => !isGuarded(one))) {
        const why = isGuarded(tool) === false ? RUNS_ELSEWHERE : NOT_GIVEN;
        guard.reportGap(`The tool ${tool.name} ${why}`, { toolName: tool.name });
      }
      const { systemPrompt, messages } = own;
      return guard
        .modelCall({ ...name, systemPrompt, messages, tools: options.tools?.map(specOf) })
        .pipe(
          mergeMap((call) =>
            call.action === 'deny'
              ? refuse(turn, call, give)
              : ask(turn, step, call, { ...offered, prompt: withRequest(writer, whole, own, call.request) }, give),
          ),
        );
    };
    return concat(denied$, admission$)
      .pipe(
        // After a denial, the call is denied too.
        mergeMap(callModel),
        ignoreElements(),
        tap({
          error: (error: unknown) => turn.failed(error, fieldsOf(error).isRetryable === true),
          unsubscribe: () => turn.abort(),
        }),
      )
      .subscribe(subscriber);
  });
