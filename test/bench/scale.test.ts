import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { firstValueFrom, of, Subject } from 'rxjs';
import { createAgent, createHooks } from 'turnstream';
import { describe, expect, it } from 'vitest';
import { after, STOP, text } from '../agent/rig.js';

const IDLE = { running: 0, queued: 0, sessions: 0, voidHandlers: 0 };

describe('at scale', () => {
  const model = () => of(text('Hi'), STOP);

  const session = { entries: [], append() {}, archive: () => undefined, release() {} };
  const forgetful = { open: () => session, read: () => [] };

  it('leaves no lane after 100,000 one-off sessions', () => {
    const agent = createAgent({ model, turn: () => [], newId: () => 'id', store: forgetful });
    for (let key = 0; key < 100_000; key++) agent.send({ sessionKey: `k${key}`, content: 'Hi' });
    expect(agent.load()).toEqual(IDLE);
  });

  it('keeps nothing of 10,000 turns that the store does not, also for a shadow that remembers nothing', async () => {
    setFlagsFromString('--expose-gc');
    const collect = runInNewContext('gc');
    const hooks = createHooks();
    for (const point of ['before_prompt_build', 'message_sending', 'agent_end'] as const)
      hooks.on(point, async () => {});
    hooks.use({ id: 'gate', register: (api) => void api.on('before_agent_run', () => {}) }, { shadow: true });
    const agent = createAgent({ hooks, model, store: forgetful });
    const { signal } = new AbortController();
    const heapAfter = async (turns: number) => {
      for (let turn = 0; turn < turns; turn++) {
        const { status } = await agent.send({ sessionKey: `k${turns}.${turn}`, content: 'Hi' }, { signal });
        expect(status).toBe('replied');
      }
      await firstValueFrom(after(5));
      collect();
      return process.memoryUsage().heapUsed;
    };
    const warm = await heapAfter(2_000);
    // One retained turn is several kilobytes.
    expect(((await heapAfter(8_000)) - warm) / 8_000).toBeLessThan(300);
  });

  it('drains a backlog of 10,000 synchronous turns in order, with a bounded request', async () => {
    const first$ = new Subject<any>();
    let largest = 0;
    const seen: number[] = [];
    const agent = createAgent({
      model: ({ messages }) => ((largest = Math.max(largest, messages.length)), seen.length > 0 ? model() : first$),
      deliver: (_, { metadata }) => void seen.push(metadata!.at as number),
      limits: { contextTokens: 500 },
    });
    const turns = Array.from({ length: 10_000 }, (_, at) =>
      agent.send({ sessionKey: 's', content: 'Hi', metadata: { at } }),
    );
    first$.next(text('Hi'));
    first$.next(STOP);
    await Promise.all(turns);
    expect(seen).toEqual(turns.map((_, at) => at));
    expect(largest).toBeLessThan(100);
    expect(agent.load()).toEqual(IDLE);
  });
});
