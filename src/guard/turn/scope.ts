import { takeUntil } from 'rxjs';
import type { Logger } from '../../../operators/types.js';
import type { Dispatcher } from '../../hooks/dispatcher.js';
import type { Points } from '../../hooks/registry.js';
import type { TurnContext } from '../../messages/context.js';
import { Emitter } from './emitter.js';
import { Lifetime } from './lifetime.js';
import type { Services } from './services.js';

/** Where an effect takes place: on which hooks, for whom (`ctx`), for how long, and who is told. */
export class Scope {
  constructor(
    readonly services: Services,
    readonly ctx: TurnContext,
    readonly lifetime: Lifetime,
    readonly emitter: Emitter,
  ) {}

  /** A scope with a lifetime and a signal of its own, for work that belongs to no turn or may outlive one. */
  static standalone(services: Services, ctx: Omit<TurnContext, 'signal'>): Scope {
    const lifetime = new Lifetime();
    const emitter = new Emitter(services.events, ctx.runId, ctx.sessionKey, ctx.agentId);
    return new Scope(services, { ...ctx, signal: lifetime.signal }, lifetime, emitter);
  }

  get points(): Points {
    return this.services.registry.points;
  }

  get logger(): Logger {
    return this.services.registry.logger;
  }

  /** The same scope, whose handlers are told more. */
  with(more: Partial<TurnContext>): Scope {
    return new Scope(this.services, { ...this.ctx, ...more }, this.lifetime, this.emitter);
  }

  /** Fires a Void point without waiting for it. An abort cancels its handlers. */
  fire<Event>(point: Dispatcher<Event, undefined>, event: () => NoInfer<Event>): void {
    if (point.idle) return;
    const handled$ = point.observe(event(), this.ctx).pipe(takeUntil(this.lifetime.aborted$));
    this.services.ongoing.run(handled$, point.handlers.length);
  }

  /** The same for a point that tells of an end: its handlers get a fresh signal, and run after an abort too. */
  fireEnd<Event>(point: Dispatcher<Event, undefined>, event: () => NoInfer<Event>): void {
    if (point.idle) return;
    this.services.ongoing.run(point.observe(event(), { ...this.ctx, signal: undefined }), point.handlers.length);
  }
}
