import { Observable, Subject, type MonoTypeOperatorFunction, type Observer } from 'rxjs';
import { trampoline } from './trampoline.js';

/**
 * `pipe` for a list of any length. A stock pipe nests a call per operator for each value, and a few hundred overflow
 * the stack. Here each operator has a source of its own, and values are handed on in a loop.
 */
export function flatPipe<Value>(
  operators: readonly MonoTypeOperatorFunction<Value>[],
): MonoTypeOperatorFunction<Value> {
  const [only] = operators;
  if (only && operators.length === 1) return only;
  return (source) =>
    new Observable((subscriber) => {
      const inTurn = trampoline();
      const into = (target: Observer<Value>): Observer<Value> => ({
        next: (value) => inTurn(() => target.next(value)),
        error: (error: unknown) => inTurn(() => target.error(error)),
        complete: () => inTurn(() => target.complete()),
      });
      // From the last, so that what an operator emits on subscription has somewhere to go.
      const first = operators.reduceRight<Observer<Value>>((output, operator) => {
        const input$ = new Subject<Value>();
        subscriber.add(operator(input$).subscribe(into(output)));
        return input$;
      }, subscriber);
      return source.subscribe(into(first));
    });
}
