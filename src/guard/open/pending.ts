import { firstValueFrom, Observable, shareReplay, takeUntil } from 'rxjs';
import type { Scope } from '../turn/scope.js';
import type { Pending } from './types.js';

/** The same cold observable, which `await` subscribes to. */
export function pending<Value>(source$: Observable<Value>): Pending<Value> {
  const then: PromiseLike<Value>['then'] = (onValue, onError) => firstValueFrom(source$).then(onValue, onError);
  return Object.assign(new Observable<Value>((subscriber) => source$.subscribe(subscriber)), { then });
}

/** Work that is done once, for all who ask, and no longer than the turn lasts. */
export const kept = <Value>({ lifetime }: Scope, work$: Observable<Value>): Observable<Value> =>
  work$.pipe(takeUntil(lifetime.ended$), shareReplay(1));
