import { createInterface, type Interface } from 'node:readline';
import type { Screen } from './screen.js';

interface Listener {
  /** A line that answers no question. */
  readonly line?: (line: string) => void;
  readonly interrupt: () => void;
}

/** The one reader of stdin, a line at a time. */
export class Keyboard {
  readonly interactive = process.stdin.isTTY && process.stderr.isTTY;
  /** Resolves at the end of input. */
  readonly closed: Promise<void>;
  private readonly lines: Interface;
  private open = true;
  private resting = '';
  private question?: { readonly prompt: string; readonly answer: (line?: string) => void };

  constructor(
    private readonly screen: Screen,
    listener: Listener,
  ) {
    const output = this.interactive ? process.stderr : undefined;
    this.lines = createInterface({ input: process.stdin, output, prompt: '', crlfDelay: Infinity });
    this.lines.on('SIGINT', listener.interrupt).on('line', (line) => {
      // `/stop` has to work whatever is being asked.
      if (this.question && line.trim() !== '/stop') this.question.answer(line);
      else listener.line?.(line);
    });
    this.closed = new Promise((resolve) =>
      this.lines.once('close', () => {
        this.open = false;
        this.question?.answer();
        resolve();
      }),
    );
    if (!this.interactive) return;
    process.stdin.prependListener('keypress', () => screen.eraseSpinner());
    screen.typing = () => this.question !== undefined || this.lines.line !== '';
    screen.redraw = () => this.draw();
  }

  /** The prompt to show while no question is being asked. */
  rest(prompt: string): void {
    this.resting = prompt;
    this.draw();
  }

  /** Wipes what has been typed but not entered, and says whether there was any. */
  wipe(): boolean {
    if (!this.open || !this.interactive || this.lines.line === '') return false;
    for (const name of ['e', 'u']) this.lines.write(null, { ctrl: true, name });
    return true;
  }

  /** The next line, or undefined at the end of input or on abort. What was typed before the question is no answer. */
  ask(prompt: string, signal: AbortSignal): Promise<string | undefined> {
    if (!this.open || signal.aborted) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      const answer = (line?: string): void => {
        signal.removeEventListener('abort', withdraw);
        this.question = undefined;
        this.lines.setPrompt(this.resting);
        resolve(line);
      };
      const withdraw = (): void => {
        this.wipe();
        answer();
      };
      signal.addEventListener('abort', withdraw);
      this.wipe();
      this.question = { prompt, answer };
      if (this.interactive) this.draw();
      else this.screen.note(prompt);
    });
  }

  close(): void {
    this.lines.close();
  }

  private draw(): void {
    const prompt = this.question?.prompt ?? this.resting;
    this.lines.setPrompt(prompt);
    if (!this.open || !this.interactive || prompt + this.lines.line === '') return;
    this.screen.eraseSpinner();
    this.lines.prompt(true);
    this.screen.prompted();
  }
}
