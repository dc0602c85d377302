/**
 * Gives a function that runs a task at once or, if it is called from within one, straight after that. So a long run
 * of synchronous steps does not overflow the stack. RxJS's `queueScheduler` does the same with one queue for the whole
 * process, and would run one turn's steps in another's `AsyncLocalStorage` context.
 */
export function trampoline(): (task: () => unknown) => void {
  let tasks: (() => unknown)[] | undefined;
  return (task) => {
    if (tasks) return void tasks.push(task);
    tasks = [task];
    try {
      for (const next of tasks) next();
    } finally {
      tasks = undefined;
    }
  };
}
