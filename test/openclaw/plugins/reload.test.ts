import { expect, test } from 'vitest';
import { hosted, plugin } from './support.js';

const guard = (reason: string) => `api.on('before_tool_call', () => ({ block: true, blockReason: '${reason}' }));`;
const ask = async (hooks: any) =>
  (await hooks.dispatch('before_tool_call', { toolName: 'x', params: {} }))?.blockReason;

test('five reloads leave one handler, one delivery and five disposals', async () => {
  const { plugins, say, seen, delivered } = await hosted(`
    api.on('message_sending', () => void seen.push('call'));
    api.runtime.events.onAgentEvent(({ data }) => data.phase === 'end' && seen.push('end'));
    api.onUnload(() => seen.push('disposed'));`);
  await Promise.all(Array.from({ length: 5 }, () => plugins.reload()));
  await say('hi');
  expect([seen, delivered]).toEqual([[...Array(5).fill('disposed'), 'call', 'end'], ['ok']]);
});

test('an unloaded plugin’s api throws, and unloading has removed everything', async () => {
  const { plugins, seen, hooks, say, model } = await hosted(`seen.push(api); ${guard('old')}
    api.registerTool({ name: 't', execute() {} }); api.registerCommand({ name: 'c', handler: () => 'mine' });`);
  await plugins.close();
  const [api] = seen;
  for (const register of [
    () => api.on('message_sent', () => {}),
    () => api.registerTool({ name: 't', execute() {} }),
    () => api.registerCommand({ name: 'c', handler() {} }),
    () => api.registerHook('command:new', () => {}),
    () => api.registerService({ id: 's', start() {} }),
  ])
    expect(register).toThrow(/unloaded|too late/);
  expect([hooks.list(), (await say('/c')).content, model.requests[0]!.tools]).toEqual([[], 'ok', []]);
});

test.each([
  ['throws', `throw new Error('broken')`, {}],
  ['throws, though optional', `throw new Error('broken')`, { optional: true }],
  ['cannot start', `api.registerService({ id: 's', start: () => Promise.reject(new Error('broken')) })`, {}],
])('a reload into a version that %s keeps the old guard', async (_, fault, entry) => {
  const { plugins, write, hooks } = await hosted(guard('old'), { entry });
  write('p.js', plugin(guard('new') + fault));
  await expect(plugins.reload()).rejects.toThrow('broken');
  expect([await ask(hooks), hooks.list('before_tool_call').length]).toEqual(['old', 1]);
});

test('one plugin’s failure keeps all the old ones', async () => {
  const files = { 'a.js': plugin(guard('old')), 'b.js': plugin('') };
  const { plugins, write, hooks } = await hosted(files, { config: { load: { paths: ['a.js', 'b.js'] } } });
  write('a.js', plugin(guard('new')));
  write('b.js', 'export default (');
  await expect(plugins.reload()).rejects.toThrow(/Plugin b/);
  expect(await ask(hooks)).toBe('old');
});

test('a guard that needs its service is in force, once, at every tick of a reload', async () => {
  const version = (name: string) => `let ready = false;
    const later = () => new Promise((done) => setTimeout(done, 5));
    api.registerService({ id: 's', start: () => later().then(() => (ready = true)), stop: () => ((ready = false), later()) });
    api.on('before_tool_call', () => (ready ? { block: true, blockReason: '${name}' } : undefined));`;
  const { plugins, write, hooks } = await hosted(version('old'));
  write('p.js', plugin(version('new')));
  const answers = new Set([`${await ask(hooks)} 1`]);
  let over = false;
  const reloading = plugins.reload().finally(() => (over = true));
  while (!over) {
    await new Promise(setImmediate);
    answers.add(`${await ask(hooks)} ${hooks.list('before_tool_call').length}`);
  }
  await reloading;
  expect([...answers]).toEqual(['old 1', 'new 1']);
});

test('an old guard keeps its service until the turns from before the reload have ended', async () => {
  const body = `let ready = false;
    api.registerService({ id: 's', start: () => (ready = true), stop: () => seen.push((ready = false)) });
    api.on('message_sending', () => ({ cancel: ready }));`;
  const { plugins, hooks, say, seen } = await hosted(body);
  hooks.on('message_sending', () => plugins.reload(), { priority: 1 });
  expect((await say('hi')).status).toBe('cancelled');
  await plugins.close();
  expect(seen).toEqual([false, false]);
});
