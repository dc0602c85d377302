import { eventStream, httpMock, type Fault } from './http-mock.js';

export interface OpenAiReply extends Fault {
  /** A list is streamed a frame at a time. */
  text?: string | string[];
  reasoning?: string;
  /** Text as `arguments` is sent as it is, so it may be broken JSON. */
  toolCalls?: { name: string; arguments?: object | string; id?: string; extra?: object }[];
  usage?: { input: number; output: number; cached?: number };
}

export interface OpenAiBody {
  model: string;
  messages: { role: string; content: unknown; [field: string]: unknown }[];
  tools?: { function: { name: string } }[];
  [field: string]: unknown;
}

type Step = string | OpenAiReply;

/**
 * A chat completions server on loopback, closed when the test ends. It answers with one step of its script per
 * request, or with what the function gives. `provider` is its entry for a config's `providers`.
 */
export async function openAiMock(script: Step[] | ((body: OpenAiBody) => Step | Promise<Step>)) {
  const mock = await httpMock<OpenAiBody>(async (body, at, response) => {
    const step = typeof script === 'function' ? await script(body) : script[at];
    const reply = typeof step === 'string' ? { text: step } : (step ?? { status: 400, error: 'The script has ended' });
    const { text = [], reasoning, toolCalls = [], usage = { input: 10, output: 5 } } = reply;
    const delta = (fields: object, finish_reason: string | null = null) => ({
      choices: [{ index: 0, delta: fields, finish_reason }],
    });
    const frames = [
      delta({ role: 'assistant', reasoning_content: reasoning }),
      ...[text].flat().map((content) => delta({ content })),
      ...toolCalls.map(({ name, arguments: given = {}, id, extra }, index) => {
        const call = { name, arguments: typeof given === 'string' ? given : JSON.stringify(given) };
        return delta({
          tool_calls: [{ index, id: id ?? `call_${at}_${index}`, type: 'function', function: call, ...extra }],
        });
      }),
    ];
    const tokens = {
      prompt_tokens: usage.input,
      completion_tokens: usage.output,
      prompt_tokens_details: { cached_tokens: usage.cached ?? 0 },
    };
    const ending = [delta({}, toolCalls.length > 0 ? 'tool_calls' : 'stop'), { choices: [], usage: tokens }, '[DONE]'];
    eventStream(response, reply, frames, ending);
  });
  return { ...mock, provider: { api: 'openai-compatible', baseUrl: mock.baseUrl, apiKey: 'dummy' } as const };
}
