import { loadConfig } from '../app/config/load.js';
import { EXIT_CODES, exitCodeOf, NOT_WHOLE, openConversation, type TalkOptions } from './conversation.js';
import { Keyboard } from './keyboard.js';
import { Screen } from './screen.js';

const PROMPT = '> ';

/** A turn per line, until the input ends. Each line is sent as it comes, so that `/stop` does not wait its turn. */
export async function chat(options: TalkOptions): Promise<void> {
  const screen = new Screen();
  // What is piped in may be anybody's text, so it gives no command and approves nothing.
  const isTyped = process.stdin.isTTY;
  const terminal = { screen, keyboard: (): Keyboard | undefined => (isTyped ? keyboard : undefined), live: true };
  let keyboard: Keyboard | undefined = undefined;
  const conversation = await openConversation(await loadConfig(options.config), options, terminal);
  const turns = new Set<Promise<void>>();
  let leaving = false;

  const leave = (): void => {
    leaving = true;
    input.close();
  };
  const prompt = (): void => input.rest(turns.size === 0 ? PROMPT : '');

  function line(typed: string): void {
    const content = typed.trim();
    if (isTyped && (content === '/exit' || content === '/quit')) leave();
    if (leaving) return;
    if (content !== '') {
      input.rest('');
      const turn = conversation.send(content, { commandAuthorized: isTyped }).then((outcome) => {
        const code = input.interactive ? 0 : exitCodeOf(outcome);
        // A person has seen the failure and gone on; a script has only the exit code.
        if (code === 1 || (code === NOT_WHOLE && !process.exitCode)) process.exitCode = code;
        turns.delete(turn);
        prompt();
      });
      turns.add(turn);
    }
    prompt();
  }

  function interrupt(): void {
    if (conversation.abort() || input.wipe()) return;
    if (leaving) process.exit(EXIT_CODES.aborted);
    leave();
  }

  const input = (keyboard = new Keyboard(screen, { line, interrupt }));
  process.on('SIGINT', interrupt).once('SIGTERM', () => {
    conversation.abort();
    leave();
  });
  if (input.interactive) {
    screen.note(`${conversation.model}, in ${options.session}. /help lists the commands; Ctrl-D leaves.`);
    prompt();
  }

  await input.closed;
  leaving = true;
  if (input.interactive) screen.note('');
  await Promise.all(turns);
  await conversation.end();
}
