import { firstValueFrom, Observable } from 'rxjs';
import type { Pending } from './types.js';

/** The same cold observable, which `await` subscribes to. */
export function pending<Value>(source$: Observable<Value>): Pending<Value> {
  const then: PromiseLike<Value>['then'] = (onValue, onError) => firstValueFrom(source$).then(onValue, onError);
  return Object.assign(new Observable<Value>((subscriber) => source$.subscribe(subscriber)), { then });
}
