import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createGateway } from '../../../src/gateway/create-gateway.js';
import { openApp } from '../../../src/app/app.js';
import { loadConfig } from '../../../src/app/config/load.js';
import { scriptedModel, type ScriptStep } from '../../../src/testing/scripted-model.js';
import { CALL, IN_GROUP, ownChannel, questionIn, RULES } from '../../channels/support.js';
import { eventually, tempBackend } from '../../gateway/support.js';
import { plugin } from '../plugins/support.js';
import { recordingLogger } from '../../support/logger.js';
import { scratch } from '../../support/process.js';

const GUARD = plugin(`api.registerTool({ name: 'refund', execute: () => 'Refunded' });
  api.on('before_tool_call', () => ({ requireApproval: { title: 'Sure?', deferred: true } }), { matcher: ['refund'] });`);

/** Gives, for each call of the model, whether it was shown the memory. */
async function start(script: ScriptStep[]) {
  const config = { workspace: 'ws', subagents: {}, plugins: { load: { paths: ['./p.js'] } } };
  const loaded = await loadConfig(join(scratch({ c: config, 'p.js': GUARD, 'ws/MEMORY.md': 'PLUM' }), 'c'));
  const [chat, logger, model, backend] = [ownChannel(), recordingLogger(), scriptedModel(script), await tempBackend()];
  const channels = { own: { channel: chat.channel, ...RULES } };
  const gateway = await createGateway({ backend, channels, logger, drainMs: 0 });
  const { deliver, approve } = gateway;
  const app = await openApp({ ...loaded, config: { ...loaded.config, channels } }, { model, logger, deliver, approve });
  await gateway.start({ agent: app.agent, hooks: app.hooks });
  onTestFinished(() => gateway.stop().then(() => app.close()));
  async function shown() {
    await eventually(async () => expect((await backend.inbox.list!({ status: 'owed', limit: 1 })).runs).toEqual([]));
    return model.requests.map((request) => JSON.stringify(request).includes('PLUM'));
  }
  return { chat, shown };
}

test('the owner’s turn keeps the memory when it is tried again, and its subagent has none', async () => {
  const spawn = { toolCalls: [{ name: 'sessions_spawn', arguments: { task: 'Look' } }] };
  const { chat, shown } = await start([Object.assign(new Error('Busy'), { passing: true }), spawn, 'Seen', 'Done']);
  await chat.say('go');
  expect(await shown()).toEqual([true, true, false, true]);
});

test.each([
  ['someone else’s chat', { from: 'bob' }, [false, false, false]],
  ['a group', IN_GROUP, [false, false, false]],
  ['the owner’s chat', {}, [true, true, false]],
])('the owner’s answer to a deferred approval brings no memory into %s', async (_, where, expected) => {
  const { chat, shown } = await start([CALL, 'Pending', 'Done']);
  await chat.say('refund', where);
  await chat.press(await questionIn(chat), 'Allow once');
  expect(await shown()).toEqual(expected);
});
