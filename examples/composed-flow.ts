// Stock RxJS operators around the agent, and between the stages of its turn.
import {
  catchError,
  debounceTime,
  from,
  groupBy,
  lastValueFrom,
  map,
  mergeMap,
  of,
  reduce,
  tap,
  throwError,
  timeout,
  type MonoTypeOperatorFunction,
} from 'rxjs';
import { createAgent, settle, textOf, type InboundMessage, type Model, type Stages, type Turn } from 'turnstream';

/** Across messages: what one person says in a session with no 50 ms pause becomes one message. */
const joinBursts: MonoTypeOperatorFunction<InboundMessage> = (inbound$) =>
  inbound$.pipe(
    // A group ends with its burst, so a session that has gone quiet costs nothing.
    groupBy(({ sessionKey, from, senderId }) => JSON.stringify([sessionKey, senderId ?? from]), {
      duration: (burst$) => burst$.pipe(debounceTime(50)),
    }),
    mergeMap((burst$) => burst$.pipe(reduce((all, next) => ({ ...next, content: `${all.content} ${next.content}` })))),
  );

/**
 * Within a turn: a common question is settled, and passes the model by. We wrote these answers ourselves. A model's
 * answer comes from one person's conversation, so it must never be cached for another.
 */
const FAQ = new Map([['When do you open?', 'At nine.']]);
const fromFaq = map((turn: Turn) => {
  const reply = FAQ.get(turn.message.content);
  return reply === undefined || turn.settled ? turn : settle(turn, { reply });
});

/** A model's failure is an RxJS error, so a fallback is a `catchError`. */
const callWithFallback = (s: Stages): MonoTypeOperatorFunction<Turn> =>
  mergeMap((turn) =>
    of(turn).pipe(
      s.callModel,
      timeout(30_000),
      catchError(() => of({ ...turn, model: 'spare' }).pipe(s.callModel)),
    ),
  );

/** Stands in for a provider whose main model is down. */
const model: Model = (request) => {
  if (request.model === 'main') return throwError(() => new Error('503 Overloaded'));
  const question = request.messages.map(textOf).at(-1);
  return [
    { type: 'text', text: `${request.model} answers "${question}"` },
    { type: 'finish', stopReason: 'stop' },
  ];
};

const agent = createAgent({
  model,
  modelId: 'main',
  deliver: ({ to, content }) => console.log(`${to}: ${content}`),
  // prettier-ignore
  turn: (s) => [
    s.claim, s.receive, s.session, s.commands, s.resolveModel, s.buildPrompt, s.gate,
    fromFaq,
    s.loop(callWithFallback(s), s.runTools, s.review),
    s.finish, s.send,
  ],
});

const inbound$ = from([
  { sessionKey: 'ada', content: 'When do' },
  { sessionKey: 'bob', content: 'Where is my parcel?' },
  { sessionKey: 'ada', content: 'you open?' },
  { sessionKey: 'cyd', content: 'Where is my parcel?' },
]);

await lastValueFrom(
  inbound$.pipe(
    joinBursts,
    agent.flow,
    tap((event) => {
      if (event.type === 'model_end' && event.error) console.log(`(${event.model} failed: ${event.error})`);
    }),
  ),
);
await agent.close();
