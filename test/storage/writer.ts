// Run as a child process: `count` appends 40 numbered entries, and `hang` stops in the middle of a tool call.
import { z } from 'zod';
import { createAgent } from '../../src/agent/create-agent.js';
import { jsonlStore } from '../../src/storage/jsonl/store.js';
import { scriptedModel } from '../../src/testing/scripted-model.js';

const [job, dir] = process.argv.slice(2) as [string, string];
const store = jsonlStore(dir);

if (job === 'count') {
  console.log('ready');
  await new Promise((resolve) => process.stdin.once('end', resolve).resume());
  for (let round = 0; round < 40; round++) {
    const session = await store.open('a', { signal: new AbortController().signal, runId: 'r1' });
    await new Promise(setImmediate);
    const message = { role: 'user', content: `${session.entries.length}`, timestamp: 2 } as const;
    await session.append({ type: 'message', runId: 'r1', message });
    await session.release();
  }
} else {
  const execute = () => new Promise(() => console.log('in the tool'));
  const tools = { slow: { description: 'Hangs', parameters: z.object({}), execute } };
  const model = scriptedModel([{ toolCalls: [{ name: 'slow' }] }]);
  await createAgent({ store, tools, model }).send({ sessionKey: 'a', content: 'one' });
}
