import { styleText } from 'node:util';
import { printable, visible } from '../messages/printable.js';

const { stdout, stderr } = process;
const FRAMES = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const FRAME_MS = 100;
const ERASE_LINE = '\r\x1b[K';
/** For work that a plugin started and did not wait for. After it, a plugin's timer no longer holds the process. */
const GRACE_MS = 2000;

/** The one writer to the terminal: replies go to stdout, and all else to stderr, each on lines of its own. */
export class Screen {
  readonly animated = stderr.isTTY && process.env.TERM !== 'dumb';
  /** Whether a person is typing on the last line, which the spinner must then leave alone. */
  typing = (): boolean => false;
  /** Draws the prompt and what was typed at it again, after something was printed over it. */
  redraw = (): void => undefined;
  private readonly write = stdout.write.bind(stdout);
  private midReply = false;
  private activity?: string;
  private spinner?: NodeJS.Timeout;
  private frame = 0;
  /** The last line holds a spinner or a prompt, which the next output replaces. */
  private overwritable = false;

  /** From here on, what a plugin or a library prints goes to stderr. */
  constructor() {
    stdout.write = ((...args: Parameters<typeof stderr.write>) => {
      this.makeRoom();
      return stderr.write(...args);
    }) as typeof stdout.write;
  }

  /** A piece of a reply. A pipe or a file gets it exactly. */
  reply(text: string): void {
    if (text === '') return;
    this.erase();
    this.write(stdout.isTTY ? printable(text) : text);
    this.midReply = !text.endsWith('\n');
  }

  endReply(): void {
    if (this.midReply) this.reply('\n');
    this.redraw();
  }

  /** Sees that the process ends, once all is written. */
  exitSoon(): void {
    setTimeout(() => this.flush(() => process.exit()), GRACE_MS).unref();
  }

  note(text: string, style: 'dim' | 'red' | 'yellow' | 'reset' = 'dim'): void {
    this.makeRoom();
    stderr.write(`${styleText(style, printable(text), { stream: stderr })}\n`);
    this.redraw();
  }

  /** What is being waited for, beside a spinner; or nothing. */
  wait(activity?: string): void {
    this.activity = activity;
    if (!this.animated) return;
    if (activity) return void (this.spinner ??= setInterval(() => this.spin(), FRAME_MS).unref());
    clearInterval(this.spinner);
    this.spinner = undefined;
    this.eraseSpinner();
  }

  /** Says that a prompt has been drawn on the last line. */
  prompted(): void {
    this.overwritable = this.animated;
  }

  eraseSpinner(): void {
    if (this.frame > 0) this.erase();
  }

  /** Calls back once all that was written has been taken. */
  flush(then: () => void): void {
    this.write('', () => stderr.write('', then));
  }

  private spin(): void {
    if (this.midReply || this.typing()) return;
    const line = `${FRAMES[this.frame++ % FRAMES.length]} ${visible(this.activity ?? '')}`;
    // A line that wrapped could not be erased.
    stderr.write(ERASE_LINE + styleText('dim', line.slice(0, (stderr.columns || 80) - 1), { stream: stderr }));
    this.overwritable = true;
  }

  private makeRoom(): void {
    this.erase();
    if (!this.midReply || !stdout.isTTY || !stderr.isTTY) return;
    this.midReply = false;
    stderr.write('\n');
  }

  private erase(): void {
    if (this.overwritable || (!this.midReply && this.animated && this.typing())) stderr.write(ERASE_LINE);
    this.overwritable = false;
    this.frame = 0;
  }
}
