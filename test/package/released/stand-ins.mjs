// Preloaded before a sample. It may use only what the released manual shows.
import { setTimeout as sleep } from 'node:timers/promises';
import { map, mergeMap, of, race, timer } from 'rxjs';
import { createAgent, createHooks } from 'turnstream';
import { demoModel, scriptedModel } from 'turnstream/testing';
import { z } from 'zod';

const tool = (name) => ({ description: name, parameters: z.looseObject({}), execute: () => `${name} ran` });
const tools = { bash: tool('bash'), git_push: tool('git_push') };
const agentWith = (options) => createAgent({ model: demoModel, tools, ...options });

/** For the code that a check appends to a sample. */
globalThis.kit = {
  agentWith,
  createHooks,
  tool,
  async ask(agent, content, fields) {
    const outcome = await agent.send({ sessionKey: 'ada', content, ...fields });
    console.log(`${outcome.status}: ${outcome.content}`);
  },
  async printSessions(agent) {
    for (const { sessionKey } of (await agent.sessions()).sessions) console.log(sessionKey);
  },
  async handler(name) {
    return (await import('turnstream/ui'))[name]({ agent: agentWith(), authorize: () => ({ sessionKey: 'ada' }) });
  },
  /** Gives every request to the handler, as if it served the page. */
  fetchFrom(handler) {
    globalThis.fetch = (path, init) => handler(new Request(new URL(path, 'http://127.0.0.1'), init));
  },
  /** Sends a message as `useChat` does, and prints the reply. */
  async chat(handler, text, transport) {
    kit.fetchFrom(handler);
    transport ??= new (await import('ai')).DefaultChatTransport();
    const messages = [{ id: '1', role: 'user', parts: [{ type: 'text', text }] }];
    let reply = '';
    for await (const { delta = '' } of await transport.sendMessages({ chatId: 'a', messages })) reply += delta;
    console.log(reply);
  },
};

const hooks = createHooks();

/** An AI SDK model that answers with its own name. */
const languageModel = (provider) => (modelId) => ({
  specificationVersion: 'v3',
  provider,
  modelId,
  supportedUrls: {},
  doStream: async () => ({
    stream: new ReadableStream({
      start(parts) {
        parts.enqueue({ type: 'text-delta', id: '1', delta: `${provider}/${modelId}` });
        const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
        parts.enqueue({ type: 'finish', finishReason: { unified: 'stop' }, usage });
        parts.close();
      },
    }),
  }),
});

const saying = (answer, afterMs = 0) => {
  const text = typeof answer === 'string' ? answer : JSON.stringify(answer);
  return createAgent({ model: (...call) => timer(afterMs).pipe(mergeMap(() => scriptedModel([text])(...call))) });
};

const backend = async () => (await import('turnstream/node')).openSqlite('inbox.sqlite');

async function confirm(question) {
  console.log(question);
  return true;
}

const standIns = {
  model: () => demoModel,
  hooks: () => hooks,
  // A gateway needs a store that lasts.
  agent: async () => agentWith({ hooks, store: (await import('turnstream/node')).jsonlStore('sessions') }),
  backend,
  async gateway() {
    const { createGateway } = await import('turnstream/gateway');
    return createGateway({ backend: await backend(), token: 'dummy-operator-token' });
  },
  client: () => ({
    logIn: async () => {},
    acknowledge: async () => {},
    async *messages(signal) {
      yield { id: '1', chat: 'ada', sender: { id: 'ada' }, text: 'Hi', isGroup: false, mentionsBot: false };
      await sleep(60_000, undefined, { signal });
    },
    post: async (_chat, text) => (console.log(`posted ${text}`), '2'),
    replace: async (_id, text) => console.log(`posted ${text}`),
  }),
  drafts$() {
    hooks.on('message_sending', ({ content }) => ({ cancel: content === 'Rude' }));
    return of({ to: 'ada', content: 'Rude' }, { to: 'ada', content: 'Kind' });
  },
  providers: () => new Map(['local', 'claude'].map((name) => [name, languageModel(name)])),
  confirm: () => confirm,
  askManager: () => confirm,
  insert: () => async (trace) => console.log(`inserted ${trace.hook} ${trace.outcome}`),
  isAbusive: () => async (text) => text.includes('Rude'),
  recall: () => async () => 'Recalled.',
  refund: () => tool('refund'),
  userOf: () => async () => ({ id: 'ada' }),

  // The flows' agents.
  reader: () => saying({ order: 'A1', problem: 'broken' }),
  planner: () => saying({ action: 'replace', days: 3 }),
  writers: () => ['One', 'Two', 'Three'].map((draft) => saying(draft)),
  judge: () => saying({ best: 1, why: 'short' }),
  writer: () => saying('A draft'),
  critic: () => saying({ passes: false, advice: 'Shorter' }),
  host: () => saying('You have a table.'),
  answering: () => saying,
  hedged: () => (first, second, question) =>
    race(first.ask(question), timer(2000).pipe(mergeMap(() => second.ask(question)))).pipe(
      map(({ content }) => content),
    ),
};

for (const name of JSON.parse(process.env.DECLARED)) globalThis[name] = await standIns[name]();
