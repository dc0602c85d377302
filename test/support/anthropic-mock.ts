import { eventStream, httpMock, type Fault } from './http-mock.js';

export interface AnthropicReply extends Fault {
  text?: string | string[];
  thinking?: { text: string; signature: string };
  redacted?: string;
  toolCalls?: { name: string; arguments?: object | string }[];
  /** Sent as an error frame after the blocks. */
  errorType?: string;
}

interface Body {
  model: string;
  messages: { role: string; content: object[] }[];
  [field: string]: unknown;
}

/** A Messages API server on loopback, closed when the test ends. It answers with one step of its script per request. */
export async function anthropicMock(script: (string | AnthropicReply)[]) {
  const mock = await httpMock<Body>((_body, at, response) => {
    const step = script[at] ?? { status: 400, error: 'The script has ended' };
    const reply = typeof step === 'string' ? { text: step } : step;
    const { text, thinking, redacted, toolCalls = [], errorType } = reply;
    const blocks: [start: object, ...deltas: object[]][] = [];
    if (thinking) {
      blocks.push([
        { type: 'thinking', thinking: '' },
        { type: 'thinking_delta', thinking: thinking.text },
        { type: 'signature_delta', signature: thinking.signature },
      ]);
    }
    if (redacted) blocks.push([{ type: 'redacted_thinking', data: redacted }]);
    if (text) blocks.push([{ type: 'text', text: '' }, ...[text].flat().map((text) => ({ type: 'text_delta', text }))]);
    toolCalls.forEach(({ name, arguments: given = {} }, index) =>
      blocks.push([
        { type: 'tool_use', id: `toolu_${at}_${index}`, name, input: {} },
        { type: 'input_json_delta', partial_json: typeof given === 'string' ? given : JSON.stringify(given) },
      ]),
    );
    const usage = { input_tokens: 10, cache_read_input_tokens: 100, cache_creation_input_tokens: 20 };
    const frames = [
      { type: 'message_start', message: { id: 'msg', model: 'mock', role: 'assistant', usage } },
      ...blocks.flatMap(([content_block, ...deltas], index) => [
        { type: 'content_block_start', index, content_block },
        ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
        ...(reply.ends && index === blocks.length - 1 ? [] : [{ type: 'content_block_stop', index }]),
      ]),
      ...(errorType ? [{ type: 'error', error: { type: errorType, message: 'It went wrong' } }] : []),
    ];
    const delta = { stop_reason: toolCalls.length > 0 ? 'tool_use' : 'end_turn' };
    eventStream(response, reply, frames, [
      { type: 'message_delta', delta, usage: { output_tokens: 5 } },
      { type: 'message_stop' },
    ]);
  });
  return { ...mock, provider: { api: 'anthropic', baseUrl: mock.baseUrl, apiKey: 'dummy' } as const };
}
