import { map, mergeMap, of, type Observable } from 'rxjs';
import { joinText } from '../../../operators/merge.js';
import type { AgentStartResult } from '../../hooks/results.js';
import { textsOfFiles } from '../../http/text-file.js';
import { digestOf } from '../../messages/digest.js';
import { withQuotes } from '../../messages/inbound.js';
import { filesOf, textOf, type AgentMessage } from '../../messages/messages.js';
import { systemPromptWith } from '../prompt.js';
import type { TurnGuard } from '../turn-guard.js';
import type { Stop } from '../turn/outcome.js';
import type { Scope } from '../turn/scope.js';
import { PROMPT_POINTS, refuseGap } from './gaps.js';
import { allAsSent, asSent } from './input.js';
import { kept } from './pending.js';
import { isOffered } from './prompted.js';
import type { Admission, Prompt, TurnOptions } from './types.js';

/** By the digest of a text that the gate refused: the plugin that did. */
const BLOCKED = 'blocked';
/** The digest of the latest message that a host put among the user's. A resumed run has it for its prompt. */
const NOT_THE_USERS = 'not-the-users';
const ALLOWED$: Observable<Admission> = of(Object.freeze({ action: 'allow' }));

const quotesIn = ({ quoted }: Prompt): string => withQuotes({ content: '', quoted });
/** The model reads a text file as it reads the message, so attaching words must not get them past the gate. */
const wordsIn = ({ content, files }: Prompt): string => joinText(content, ...textsOfFiles(files));

interface GateTerms {
  readonly scope: () => Scope;
  readonly onBegin: (prompt: Prompt) => void;
  readonly onStop: (stop: Stop) => Observable<Admission>;
}

/** A host's way through the prompt points and the gate, which every other step of its turn waits for. */
export class Gate {
  /** What the prompt points gave, and the prompt's quotes. The points are asked once. */
  added: AgentStartResult = {};
  /** The latest prompt that was put to the gate. */
  prompt?: Prompt;
  private added$?: Observable<AgentStartResult>;
  private admission$ = ALLOWED$;

  constructor(
    private readonly guard: TurnGuard,
    private readonly options: TurnOptions,
    private readonly terms: GateTerms,
  ) {}

  /** A denial is final. */
  admit(prompt: Prompt): Observable<Admission> {
    const { systemPrompt = '' } = prompt;
    const [quotes, given] = [quotesIn(prompt), wordsIn(prompt)];
    const { prompt: last } = this;
    if (last && wordsIn(last) === given && (last.systemPrompt ?? '') === systemPrompt && quotesIn(last) === quotes)
      return this.admission$;
    const history = this.withoutBlocked(prompt.history ?? [], true);
    if (!this.prompt) this.terms.onBegin({ ...prompt, history });
    this.prompt = { ...prompt, ...(prompt.history && { history }) };
    const scope = this.terms.scope();
    const [content, words, messages] = [asSent(scope, prompt.content), asSent(scope, given), allAsSent(scope, history)];
    const foreign = scope.state.table<string>(NOT_THE_USERS);
    if (prompt.trusted === false) foreign.set('latest', digestOf(given));
    const isUsers = foreign.size === 0 || foreign.get('latest') !== digestOf(given);
    const added$ = (this.added$ ??= kept(
      scope,
      this.guard.prepare(scope, { prompt: joinText(quotes, content), messages }),
    ));
    const askGate = (own: AgentStartResult): Observable<Admission> => {
      const added = (this.added = quotes ? { ...own, prependContext: joinText(own.prependContext, quotes) } : own);
      if (added.modelOverride || added.providerOverride)
        scope.services.warnOnce('A before_agent_start handler chose a model, which is ignored: the host chooses');
      const whole = joinText(added.prependContext, words, added.appendContext);
      return this.guard
        .gate(isUsers ? scope : scope.with({ trusted: false }), {
          prompt: whole,
          content,
          messages,
          systemPrompt: systemPromptWith(systemPrompt, added),
          trustedSystemParts: [systemPrompt],
        })
        .pipe(
          mergeMap((stop) => {
            const blocked = scope.state.table<string>(BLOCKED);
            // A later history may have it masked, or not.
            const digests = (text: string): string[] => [text, scope.state.mask(text)].map(digestOf);
            if (stop) for (const digest of digests(words)) blocked.set(digest, stop.pluginId);
            else if (blocked.size > 0) for (const digest of [content, words].flatMap(digests)) blocked.delete(digest);
            return stop ? this.terms.onStop(stop) : ALLOWED$;
          }),
        );
    };
    const next = (before: Admission): Observable<Admission> =>
      before.action === 'deny' ? of(before) : added$.pipe(mergeMap(askGate));
    return (this.admission$ = kept(scope, this.admission$.pipe(mergeMap(next))));
  }

  /** A client keeps a message that the gate blocked, and sends it again as history. The latest is the gate's to judge. */
  withoutBlocked<Message extends AgentMessage>(messages: readonly Message[], allEarlier = false): readonly Message[] {
    const blocked = this.terms.scope().state.table<string>(BLOCKED);
    if (blocked.size === 0) return messages;
    // A host may have shown the gate the text alone.
    const blockerOf = (content: string, files: Prompt['files']): string | undefined =>
      blocked.get(digestOf(content)) ?? blocked.get(digestOf(wordsIn({ content, files })));
    const latest = allEarlier ? -1 : messages.findLastIndex(({ role }) => role === 'user');
    return Object.freeze(
      messages.map((message, at) => {
        const by = message.role === 'user' && at !== latest && blockerOf(textOf(message), filesOf(message));
        const content = `[A message could not be sent: it was blocked by ${by}.]`;
        return by ? Object.freeze<Message>({ ...message, content, blocked: true }) : message;
      }),
    );
  }

  /** A user message that the gate has not been shown passes it now. */
  admitRequest(prompt: Prompt): Observable<Admission> {
    const { prompt: last } = this;
    if (last?.content !== prompt.content) return this.admit(prompt);
    return prompt.files?.length ? this.admit({ ...last, files: prompt.files }) : this.admission$;
  }

  /** For a step that has no prompt to show. Throws if there is a guard here, and it has not been asked. */
  admissionFor(what: string): Observable<Admission> {
    if (!this.prompt)
      refuseGap(this.terms.scope().services, this.options, `${what} before the turn was admitted`, {
        points: ['before_agent_run', ...PROMPT_POINTS],
      });
    return this.admission$;
  }

  offers(toolName: string): boolean {
    return isOffered(toolName, this.added);
  }

  /** Emits why the turn may not run this tool at all, or undefined. */
  refusalOf(toolName: string): Observable<string | undefined> {
    return this.admissionFor(`${toolName} was called`).pipe(
      map(({ action }) => {
        if (action === 'deny') return 'The call did not run, because this request was blocked.';
        return this.offers(toolName) ? undefined : `The call did not run, because ${toolName} is not on offer.`;
      }),
    );
  }
}
