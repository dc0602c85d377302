// Between observables and what frameworks use in their place.
import {
  fromEvent,
  ignoreElements,
  map,
  mergeMap,
  NEVER,
  noop,
  Observable,
  of,
  takeUntil,
  tap,
  throwError,
  type MonoTypeOperatorFunction,
  type OperatorFunction,
} from 'rxjs';

/** Emits the signal's reason, by which a host knows an abort. */
export function aborted(signal: AbortSignal | undefined): Observable<unknown> {
  if (!signal) return NEVER;
  const event$: Observable<unknown> = signal.aborted ? of(true) : fromEvent(signal, 'abort');
  return event$.pipe(map(() => signal.reason as unknown));
}

export const untilAborted = <Value>(signal: AbortSignal | undefined): MonoTypeOperatorFunction<Value> =>
  takeUntil(aborted(signal).pipe(mergeMap((reason) => throwError(() => reason))));

/** Not `mergeMap`, whose subscription to each list costs as much as the guards do for a chunk. */
export const flatEach =
  <From, To>(listOf: (value: From) => readonly To[]): OperatorFunction<From, To> =>
  (source$) =>
    new Observable((subscriber) =>
      source$
        .pipe(
          tap((value) => listOf(value).forEach((one) => subscriber.next(one))),
          ignoreElements(),
        )
        .subscribe(subscriber),
    );

/** Not `from`, which leaves the provider's stream running when nobody listens. */
export const partsIn = <Part>(stream: ReadableStream<Part>): Observable<Part> =>
  new Observable((subscriber) => {
    const reader = stream.getReader();
    async function pump(): Promise<void> {
      for (let next = await reader.read(); !next.done; next = await reader.read()) subscriber.next(next.value);
      subscriber.complete();
    }
    pump().catch((error: unknown) => subscriber.error(error));
    return () => void reader.cancel().catch(noop);
  });

export function streamOf<Value>(values$: Observable<Value>): ReadableStream<Value> {
  let leave: () => void;
  return new ReadableStream({
    start(controller) {
      const subscription = values$.subscribe({
        next: (value) => controller.enqueue(value),
        error: (error: unknown) => controller.error(error),
        complete: () => controller.close(),
      });
      leave = () => subscription.unsubscribe();
    },
    cancel: () => leave(),
  });
}

/** Work that tells of its steps through a callback, as the generator that `runTool` takes. */
export async function* withSteps<Step>(work: (tell: (step: Step) => void) => Promise<unknown>): AsyncGenerator<Step> {
  let result: unknown;
  yield* new ReadableStream<Step>({
    async start(steps) {
      result = await work((step) => steps.enqueue(step));
      steps.close();
    },
  });
  return result;
}
