import { captureContext } from '../../async/async-context.js';

interface Task {
  readonly due: number;
  readonly run: () => void;
  readonly background?: () => boolean;
}

/** Virtual time: tasks in the order in which they are due, and those of one millisecond in the order they were set. */
export class Clock {
  now = 0;
  private readonly tasks: Task[] = [];

  /** Nothing is left but tasks that, like an `unref`ed interval, are no reason to go on. */
  get idle(): boolean {
    return this.tasks.every(({ background }) => background?.());
  }

  /** Returns the function that cancels the task. A negative delay puts it ahead of those that are due now. */
  after(delayMs: number, work: () => void, background?: () => boolean): () => void {
    const context = captureContext();
    const task = { due: this.now + delayMs, run: () => context.runInAsyncScope(work), background };
    if (task.due < Infinity) this.tasks.splice(this.tasks.findLastIndex(({ due }) => due <= task.due) + 1, 0, task);
    return () => {
      const at = this.tasks.indexOf(task);
      if (at >= 0) this.tasks.splice(at, 1);
    };
  }

  /** Moves to the next task, and runs it. */
  step(): void {
    const task = this.tasks.shift();
    this.now = Math.max(this.now, task?.due ?? 0);
    task?.run();
  }
}
