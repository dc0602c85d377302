import { mergeMap, pipe, windowCount, type Observable, type OperatorFunction } from 'rxjs';

/**
 * `mergeMap` for a backlog. RxJS keeps a `mergeMap`'s inner subscriptions in one array, and searches it as each ends,
 * so draining 100,000 takes quadratic time. In groups of 256, both arrays stay short.
 */
export const mergeMany = <Input, Output>(
  project: (value: Input) => Observable<Output>,
): OperatorFunction<Input, Output> =>
  pipe(
    windowCount<Input>(256),
    mergeMap((group$) => group$.pipe(mergeMap(project))),
  );
