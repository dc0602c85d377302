// An agent loop written by hand, with every guard in force.
import { concatMap, from } from 'rxjs';
import { createHooks, defineTool, type Model, type ModelMessage, type Outcome } from 'turnstream';
import { openTurn } from 'turnstream/guard';
import { redact, toolPolicy } from 'turnstream/plugins';
import { demoModel } from 'turnstream/testing';
import { z } from 'zod';

const hooks = createHooks();
hooks.use(redact({ where: ['delivery', 'toolResults'] }));
hooks.use(toolPolicy({ rules: [{ tool: 'refund', args: { order: '^B' }, action: 'ask' }], default: 'allow' }));

const parameters = z.object({ order: z.string() });
const refund = defineTool({ description: 'Refunds an order.', parameters, execute: () => 'To 4111 1111 1111 1111' });
const tools = [{ name: 'refund', description: refund.description, parameters: z.toJSONSchema(parameters) }];
const model: Model = demoModel;

async function reply(sessionKey: string, content: string, show: (text: string) => void): Promise<Outcome> {
  const turn = openTurn(hooks, { sessionKey, approve: () => 'deny' });
  const messages: ModelMessage[] = [{ role: 'user', content, timestamp: Date.now() }];
  try {
    for (let step = 0; step < 10; step++) {
      // The first call passes the prompt points and the gate.
      const call = await turn.modelCall({ messages, tools });
      if (call.action === 'deny') {
        if (call.message) show(call.message);
        break;
      }
      await from(model(call.request, turn.ctx)).pipe(concatMap(call.read), turn.text()).forEach(show);
      const answer = call.end();
      messages.push(answer);
      if (answer.stopReason !== 'toolUse') break;
      for (const { id, name, arguments: params } of answer.content.filter((block) => block.type === 'toolCall')) {
        const { result } = await turn.runTool(
          { toolName: name, toolCallId: id, params },
          name === 'refund' ? refund : undefined,
        );
        messages.push(result);
      }
    }
    return turn.end();
  } catch (error) {
    return turn.end({ error });
  }
}

for (const order of ['A1', 'B2']) {
  const { status } = await reply('ada', `call refund {"order":"${order}"}`, (text) => process.stdout.write(text));
  console.log(` (${status})`);
}
