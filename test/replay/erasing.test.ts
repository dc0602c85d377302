import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { NEVER } from 'rxjs';
import { createAgent, createHooks, textOf } from 'turnstream';
import { eraseOnForget, jsonlFile } from 'turnstream/node';
import { demoModel, parseRecording, record, replay } from 'turnstream/testing';
import { expect, it } from 'vitest';
import { scratch } from '../support/process.js';

function start(options = {}) {
  const file = join(scratch(), 'turns.jsonl');
  const hooks = createHooks();
  const agent = createAgent({ hooks, model: demoModel, ...options });
  record(agent, hooks).subscribe(jsonlFile(file));
  eraseOnForget(hooks, { recording: file });
  const text = () => readFileSync(file, 'utf8');
  return {
    file,
    agent,
    hooks,
    text,
    keys: () => parseRecording(text()).turns.map(({ message }) => message.sessionKey),
  };
}

it('erases exactly that session’s turns, whatever its key, and loses none that is written meanwhile', async () => {
  const { agent, text, keys } = start();
  const key = 'ada "é\0\ud800';
  await agent.send({ sessionKey: key, content: `zebra ${'😀'.repeat(200_000)}` });
  await agent.send({ sessionKey: `${key}2`, content: 'otter', metadata: { sessionKey: key } });
  await agent.send({ sessionKey: key, content: 'zebra' });
  await Promise.all([agent.forget(key), agent.send({ sessionKey: 'bob', content: 'otter' })]);
  expect(text()).not.toMatch(/zebra|😀/);
  expect(keys()).toEqual([`${key}2`, 'bob']);
});

it('erases in a released recording, and in a line that a crash cut short', async () => {
  const { file, agent, text, keys } = start();
  writeFileSync(file, readFileSync(new URL('../samples/recording-v1.jsonl', import.meta.url)));
  const [first, ...others] = keys();
  appendFileSync(file, `{"version":1,"message":{"sessionKey":${JSON.stringify(first)},"content":"zebra`);
  await agent.forget(first!);
  expect(keys()).toEqual(others.filter((key) => key !== first));
  expect(text()).not.toContain('zebra');
});

it.each(['ada', 'a"b', 'a\\', '\\"\n\0é\ud800'])('erases the note of %j where another turn quotes it', async (key) => {
  const { agent, hooks, text } = start();
  const note = (of: string, said: string) => `# Session ${JSON.stringify(of)}\n\n${said}`;
  hooks.on('before_prompt_build', () => ({ prependContext: `# Session "unclosed ${note(key, 'zebra')}` }));
  hooks.on('before_prompt_build', () => ({ prependContext: note(`${key}"`, 'otter') }));
  await agent.send({ sessionKey: 'bob', content: 'Hi' });
  await agent.forget(key);
  const [{ decisions }] = parseRecording(text()).turns;
  expect(decisions.map(({ answer }) => answer)).toEqual([undefined, { prependContext: note(`${key}"`, 'otter') }]);
});

it('is not held up by a huge text that looks like a key or a heading', async () => {
  const { file, agent, text } = start();
  const escapes = '\n'.repeat(8_000_000);
  appendFileSync(file, `${JSON.stringify({ content: `# Session "${escapes}`, params: { sessionKey: escapes } })}\n`);
  await agent.send({ sessionKey: 'ada', content: 'zebra' });
  await agent.forget('ada');
  expect(text().includes('zebra')).toBe(false);
});

it('does not record afterwards a turn that was waiting for its subagent', async () => {
  const model: typeof demoModel = (request, options) =>
    textOf(request.messages[0]!) === 'zebra' ? (NEVER as never) : demoModel(request, options);
  const { agent, text } = start({ model, subagents: true });
  await agent.send({ sessionKey: 'bob', content: 'otter' });
  await agent.send({ sessionKey: 'ada', content: 'call sessions_spawn {"task":"zebra","background":true}' });
  await agent.forget('ada');
  await agent.close();
  expect(text()).not.toContain('zebra');
});

it('fails by name on a newer format, and keeps the session so that it can be forgotten later', async () => {
  const { file, agent, text } = start();
  await agent.send({ sessionKey: 'ada', content: 'zebra' });
  const newer = text().replace('"version":2', '"version":99');
  writeFileSync(file, newer);
  await expect(agent.forget('ada')).rejects.toThrow(/turns\.jsonl: it has format version 99/);
  expect(text()).toBe(newer);
  expect(await agent.history('ada')).toHaveLength(2);
});

it('refuses a misspelt option, and deletes nothing', async () => {
  const { agent, text } = start();
  const hooks = createHooks();
  await agent.send({ sessionKey: 'ada', content: 'zebra' });
  await expect(agent.forget('ada', { idlesince: 0 } as never)).rejects.toThrow('"idleSince"');
  await expect(agent.history('ada', { show: true } as never)).rejects.toThrow('"shown"');
  await expect(replay(parseRecording(text()), { hooks, local: 1 } as never)).rejects.toThrow('"locals"');
  expect(() => eraseOnForget(hooks, { recordings: 'x' } as never)).toThrow('"recording"');
  expect(await agent.history('ada')).toHaveLength(2);
});
