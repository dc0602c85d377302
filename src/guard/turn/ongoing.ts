import { firstValueFrom, Subject, type Observable } from 'rxjs';
import { messageOf, oneError } from '../../errors/errors.js';
import type { Registry } from '../../hooks/registry.js';

/** Counts the work that `close` waits for: turns, and the Void handlers and notices that no turn waits for. */
export class Ongoing {
  voidHandlers = 0;
  private busy = 0;
  private readonly idle$ = new Subject<void>();
  private readonly uncaught: unknown[] = [];

  constructor(private readonly registry: Pick<Registry, 'logger' | 'catchErrors'>) {}

  begin(): void {
    this.busy++;
  }

  end(): void {
    if (--this.busy === 0) this.idle$.next();
  }

  run(work$: Observable<unknown>, voidHandlers = 0): void {
    this.begin();
    this.voidHandlers += voidHandlers;
    work$.subscribe({ error: (error: unknown) => this.report(error) }).add(() => {
      this.voidHandlers -= voidHandlers;
      this.end();
    });
  }

  /** Waits until nothing is left. Under `catchErrors: false`, rejects with the failures that had nobody to tell. */
  async drain(): Promise<void> {
    while (this.busy > 0) await firstValueFrom(this.idle$);
    if (this.uncaught.length > 0) throw oneError(this.uncaught.splice(0));
  }

  private report(error: unknown): void {
    this.registry.logger.error(messageOf(error));
    if (!this.registry.catchErrors) this.uncaught.push(error);
  }
}
