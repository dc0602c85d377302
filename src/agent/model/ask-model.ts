import { tap, type Observable } from 'rxjs';
import { andThen } from '../../async/and-then.js';
import type { ModelAnswer } from '../../guard/model/answer-builder.js';
import type { CallOptions, TurnGuard } from '../../guard/turn-guard.js';
import type { Stop } from '../../guard/turn/outcome.js';
import type { Scope } from '../../guard/turn/scope.js';
import type { Model, ModelRequest } from '../../messages/model.js';
import { readChunks } from './chunks.js';

/** Cold: calls our agent's model behind the turn's guard. Emits its whole answer or the request's veto, or fails. */
export function askModel(
  { guard, setup }: { readonly guard: TurnGuard; readonly setup: { readonly model: Model } },
  scope: Scope,
  request: ModelRequest,
  options: CallOptions,
): Observable<ModelAnswer | Stop> {
  return guard.modelCall(scope, request, options).pipe(
    andThen((call): Stop | Observable<ModelAnswer | Stop> => {
      if (call.action === 'deny') return call;
      return readChunks(setup.model, call.request, scope.services, (chunk) => call.read(chunk)).pipe(
        andThen(() => call.flush()),
        tap({
          next: (value) => call.close({ value }),
          error: (error: unknown) => call.close({ error }),
          finalize: () => call.close({ aborted: true }),
        }),
      );
    }),
  );
}
