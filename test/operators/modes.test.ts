import { EMPTY, firstValueFrom, lastValueFrom, map, NEVER, of, range, Subject, take, throwError, toArray } from 'rxjs';
import { claimingHook, mergeAppend, modifyingHook, syncHook, voidHook } from 'turnstream/operators';
import { marbles } from 'turnstream/testing';
import { describe, expect, test, vi } from 'vitest';
import { recordingLogger } from '../support/logger.js';

const results = map(({ result }: any) => result);
const claimed = { y: { handled: true }, n: { handled: false } };

describe('voidHook', () => {
  test('passes the event on at once, runs the handlers together, and completes when they have', () => {
    marbles(({ cold, expectObservable, expectSubscriptions }) => {
      const [slow, quick] = [cold('-----|'), cold('--|')];
      expectObservable(cold('-a|').pipe(voidHook([() => slow, () => quick]))).toBe('-a----|');
      expectSubscriptions(slow.subscriptions).toBe('-^----!');
      expectSubscriptions(quick.subscriptions).toBe('-^-!');
    });
  });

  test('starts its handlers before it passes the event on, so none is missed and stages fire in order', () => {
    const heard: string[] = [];
    const stage = (name: string) => voidHook([(event) => heard.push(`${name}${event}`)]);
    of(1, 2, 3).pipe(stage('a'), stage('b'), take(2)).subscribe();
    expect(heard).toEqual(['a1', 'b1', 'a2', 'b2']);
  });

  test('without catchErrors, passes the event on before even a failure at once', () => {
    marbles(({ cold, expectObservable }) => {
      const hook = voidHook([() => throwError(() => 'boom')], { catchErrors: false });
      expectObservable(cold('a').pipe(hook)).toBe('(a#)', undefined, expect.any(Error));
    });
  });

  test('starts handlers by priority, and ties in their order', () => {
    const order: string[] = [];
    const handler = (name: string, priority: number) => ({ handler: () => order.push(name), priority });
    of(1)
      .pipe(voidHook([handler('a', 0), handler('b', 5), handler('c', 0), handler('d', -1)]))
      .subscribe();
    expect(order).toEqual(['b', 'a', 'c', 'd']);
  });

  test('without catchErrors, waits for the others and then fails with every error', () => {
    marbles(({ cold, expectObservable, expectSubscriptions }) => {
      const healthy = cold('----|');
      const hook = voidHook([() => cold('-#'), () => cold('--#'), () => healthy], { catchErrors: false });
      expectObservable(cold('a|').pipe(hook)).toBe('a---#', undefined, expect.any(AggregateError));
      expectSubscriptions(healthy.subscriptions).toBe('^---!');
    });
  });
});

describe('modifyingHook', () => {
  test('asks one handler at a time, and folds the answers with the merge function', () => {
    marbles(({ cold, expectObservable, expectSubscriptions }) => {
      const [first, second] = [cold('--a---', { a: 'A' }), cold('---b|', { b: 'B' })];
      const hook = modifyingHook<string, string>([() => first, () => undefined, () => second], { merge: mergeAppend });
      expectObservable(cold('e|').pipe(hook, results)).toBe('-----(r|)', { r: 'A\n\nB' });
      expectSubscriptions(first.subscriptions).toBe('^-!');
      expectSubscriptions(second.subscriptions).toBe('--^--!');
    });
  });

  test('hands each handler the event as rewritten, and does not split a string answer', async () => {
    const hook = modifyingHook<string, string>([(text) => `${text}b`, async (text) => `${text}c`], {
      apply: (_, text) => text,
    });
    expect(await firstValueFrom(of('a').pipe(hook))).toEqual({ event: 'abc', result: 'abc' });
  });

  test('starts no handler once the stop predicate holds', () => {
    marbles(({ cold, expectObservable, expectSubscriptions }) => {
      const never = cold('x');
      const hook = modifyingHook<string, string>([() => cold('-s'), () => never], {
        until: (result) => result === 's',
      });
      expectObservable(cold('e|').pipe(hook, results)).toBe('-(s|)');
      expectSubscriptions(never.subscriptions).toBe([]);
    });
  });

  test('keeps input order, or with a key, order per key', () => {
    marbles(({ cold, expectObservable }) => {
      const handlers = [(event: string) => cold(event === 'a' ? '-----x' : '-x', { x: event })];
      expectObservable(cold('a-b|').pipe(modifyingHook(handlers), results)).toBe('-----a(b|)');
      expectObservable(cold('a-b|').pipe(modifyingHook(handlers, { key: (event) => event }), results)).toBe(
        '---b-(a|)',
      );
    });
  });

  test('gives up on a handler at its deadline, and goes on with the healthy one', () => {
    const logger = recordingLogger();
    marbles(({ cold, expectObservable, expectSubscriptions }) => {
      const hung = cold('-');
      const handlers = [{ handler: () => hung, pluginId: 'culprit', timeoutMs: 50 }, () => 'healthy'];
      expectObservable(cold('e|').pipe(modifyingHook(handlers, { logger }), results)).toBe('50ms (h|)', {
        h: 'healthy',
      });
      expectSubscriptions(hung.subscriptions).toBe('^ 49ms !');
    });
    expect(logger.errors).toEqual(['[hooks] modifyingHook handler from culprit failed: timed out after 50ms']);
  });

  test('timeoutMs: 0 waits for as long as it takes', () => {
    marbles(({ cold, expectObservable }) => {
      const hook = modifyingHook([{ handler: () => cold('60m r'), timeoutMs: 0 }]);
      expectObservable(cold('e|').pipe(hook, results)).toBe('60m (r|)');
    });
  });

  test.each(['before', 'after'])('a signal that is first read %s an abort gives the reason', (when) => {
    let context;
    const handler = (_: unknown, ctx: any) => ((context = ctx), when === 'before' && ctx.signal, NEVER);
    of(1)
      .pipe(modifyingHook([handler]))
      .subscribe()
      .unsubscribe();
    expect(context.signal.reason).toMatchObject({ name: 'AbortError', message: 'The work that asked was aborted' });
  });

  test('a late answer or rejection is ignored, and the signal has aborted', async () => {
    let late: any;
    const handler = (_: unknown, { signal }: any) => new Promise((_, reject) => (late = { signal, reject }));
    const logger = recordingLogger();
    const decisions = await lastValueFrom(
      of(1).pipe(modifyingHook([{ handler, timeoutMs: 1 }], { logger }), toArray()),
    );
    late.reject(new Error('late'));
    await Promise.resolve();
    expect(decisions).toEqual([{ event: 1, result: undefined }]);
    expect(late.signal.reason.name).toBe('TimeoutError');
    expect(logger.errors).toHaveLength(1);
  });

  test('takes the handlers from a function of the event', async () => {
    const hook = modifyingHook<number, number>((event) => (event > 1 ? [() => event * 2] : []));
    expect(await lastValueFrom(of(1, 2).pipe(hook, results, toArray()))).toEqual([undefined, 4]);
  });
});

describe('claimingHook', () => {
  test('emits the first claim, and starts no later handler', () => {
    marbles(({ cold, expectObservable, expectSubscriptions }) => {
      const [passes, claims, never] = [cold('-n', claimed), cold('--y', claimed), cold('y', claimed)];
      expectObservable(cold('e|').pipe(claimingHook([() => passes, () => claims, () => never]), results)).toBe(
        '---(y|)',
        claimed,
      );
      expectSubscriptions(claims.subscriptions).toBe('-^-!');
      expectSubscriptions(never.subscriptions).toBe([]);
    });
  });

  test('a synchronous claim stops the next handler too', () => {
    const later = vi.fn();
    of(1)
      .pipe(claimingHook([() => claimed.y, later]))
      .subscribe();
    expect(later).not.toHaveBeenCalled();
  });

  test('with no claim, or only failures, the result is undefined', () => {
    marbles(({ cold, expectObservable }) => {
      const hook = claimingHook([() => cold('-#'), () => claimed.n, () => EMPTY], { logger: recordingLogger() });
      expectObservable(cold('e|').pipe(hook)).toBe('-(d|)', { d: { event: 'e', result: undefined } });
    });
  });
});

describe('syncHook', () => {
  const rules = { apply: (line: string, { text = line }: any) => text, until: ({ block }: any) => !!block };

  test('is a map: same frame, latest event, and a veto stops it', () => {
    marbles(({ cold, expectObservable }) => {
      const hook = syncHook<string, any>(
        [(line) => ({ text: line + line }), (line) => ({ block: line === 'bb' }), (line) => ({ text: `${line}!` })],
        rules,
      );
      expectObservable(
        cold('a-b|').pipe(
          hook,
          map(({ event }) => event),
        ),
      ).toBe('a-b|', { a: 'aa!', b: 'bb' });
    });
  });

  test.each([() => Promise.reject(new Error('unhandled?')), () => of({ text: 'x' })])(
    'an asynchronous handler has failed',
    (handler) => {
      const logger = recordingLogger();
      const seen: unknown[] = [];
      of('a')
        .pipe(syncHook<string, any>([{ handler, pluginId: 'slow' }], { ...rules, logger }))
        .subscribe((decision) => seen.push(decision));
      expect(seen).toEqual([{ event: 'a', result: undefined }]);
      expect(logger.errors).toEqual([expect.stringMatching(/from slow failed: it is asynchronous/)]);
    },
  );
});

describe.each([
  ['voidHook', voidHook as any],
  ['modifyingHook', modifyingHook],
  ['claimingHook', claimingHook],
  ['syncHook', syncHook],
])('%s', (name, hook) => {
  const events = map((output: any) => (name === 'voidHook' ? output : output.event));

  test.each(['|', '-', '-a-#', '(abc|)'])('mirrors the source %s', (diagram) => {
    marbles(({ cold, expectObservable }) =>
      expectObservable(cold(diagram).pipe(hook([() => undefined]), events)).toBe(diagram),
    );
  });

  test('is cold, and emits with no handlers at all', () => {
    const handler = vi.fn();
    const stage$ = of('a').pipe(hook([handler]));
    expect(handler).not.toHaveBeenCalled();
    stage$.subscribe();
    stage$.subscribe();
    expect(handler).toHaveBeenCalledTimes(2);
    marbles(({ cold, expectObservable }) => expectObservable(cold('a|').pipe(hook([]), events)).toBe('a|'));
  });

  test('neither a long backlog nor a long list overflows the stack', async () => {
    const first =
      name === 'syncHook' ? () => undefined : (event: number) => (event === 0 ? Promise.resolve() : undefined);
    expect(await lastValueFrom(range(20_000).pipe(hook([first]), events))).toBe(19_999);
    expect(await lastValueFrom(of(1).pipe(hook(Array(20_000).fill(() => undefined)), events))).toBe(1);
  });

  test('keeps the order of a source that its subscriber feeds', () => {
    const source = new Subject<number>();
    const seen: number[] = [];
    source
      .pipe(hook([() => undefined]), events)
      .subscribe((event: number) => seen.push(event) < 3 && source.next(event + 1));
    source.next(1);
    expect(seen).toEqual([1, 2, 3]);
  });

  test.skipIf(name === 'syncHook')('unsubscribing cancels the handler in flight', () => {
    let signal: AbortSignal | undefined;
    marbles(({ cold, expectObservable, expectSubscriptions }) => {
      const work = cold('-');
      const handler = (_: unknown, ctx: any) => ((signal = ctx.signal), work);
      expectObservable(cold('a').pipe(hook([handler])), '---!').toBe(name === 'voidHook' ? 'a' : '');
      expectSubscriptions(work.subscriptions).toBe('^--!');
    });
    expect(signal?.aborted).toBe(true);
  });

  test('refuses a handler that could not work', () => {
    expect(() => hook(['x'])).toThrow(/must be a function/);
    expect(() => hook([{ handler: () => NEVER, priority: NaN }])).toThrow(/priority must be a finite number/);
    const blocking = () => hook([{ handler: () => NEVER, onError: 'block' }]);
    if (hook === claimingHook) expect(blocking).not.toThrow();
    else expect(blocking).toThrow(/needs a veto/);
  });
});
