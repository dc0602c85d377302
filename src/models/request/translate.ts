import type { LanguageModelV3CallOptions, LanguageModelV3Message } from '@ai-sdk/provider';
import type { AssistantMessage } from '../../messages/messages.js';
import { joinText } from '../../../operators/merge.js';
import type { ModelRequest } from '../../messages/model.js';
import type { Demand } from '../demands.js';
import { wellFormed } from '../../messages/json.js';
import { stampOf, type Stamp } from '../stamp.js';
import type { LanguageModel } from '../options.js';
import { assistantMessage } from './assistant.js';
import { Offer } from './offer.js';
import { portable } from './portable.js';
import { linesOf, type Said } from './prompt.js';
import { portableSchema } from './schema.js';
import { speaksResponses } from './settings.js';
import { prefixesOf, stillSigned } from './signed.js';

export const MOST_TOOLS = 128;

const NO_TOOL = {
  name: 'no_tool',
  description: 'No tool is available now. Do not call this.',
  parameters: { type: 'object', properties: {} },
};

export interface Translation {
  readonly call: Pick<LanguageModelV3CallOptions, 'prompt' | 'tools' | 'toolChoice' | 'responseFormat'>;
  readonly offer: Offer;
  /** What to store with the answer. */
  stamp(answer: Pick<Stamp, 'reasoning' | 'signed'>): Stamp;
}

function toolsFor({ tools }: ModelRequest, demands: ReadonlySet<Demand>): ModelRequest['tools'] {
  if (tools.length === 0 && demands.has('someTool')) return [NO_TOOL];
  return demands.has('fewerTools') ? tools.slice(0, MOST_TOOLS) : tools;
}

function toolChoiceOf({ settings, tools }: ModelRequest, offer: Offer): Pick<LanguageModelV3CallOptions, 'toolChoice'> {
  const choice = tools.length > 0 ? settings?.toolChoice : undefined;
  if (!choice) return {};
  return {
    toolChoice: typeof choice === 'string' ? { type: choice } : { ...choice, toolName: offer.nameOf(choice.toolName) },
  };
}

/**
 * A request in the AI SDK's terms, in a form that every provider takes. It is pure, and a longer history only adds to
 * the end of the prompt, which is what caches and signatures need.
 */
export function translate(request: ModelRequest, model: LanguageModel, demands: ReadonlySet<Demand>): Translation {
  // Two servers may be reached through one package, under one model id.
  const identity = `${request.provider}:${model.provider}/${model.modelId}`;
  const isOwn = (message: AssistantMessage): boolean => {
    const made = stampOf(message).model;
    if (made) return made === identity;
    // Without a stamp only the names tell, and `default` may have been any model.
    return message.provider === request.provider && message.model === request.model;
  };
  const ownStamp = ({ from }: Said): Stamp | undefined => (from && isOwn(from) ? stampOf(from) : undefined);

  const offer = new Offer(toolsFor(request, demands), { provider: model.provider, model: model.modelId });
  const schema = request.responseFormat?.schema;
  // Many servers take only "some JSON" as a format, and then this is all that tells the model of the schema.
  const format =
    schema && `Your final answer must be nothing but JSON that fits this schema: ${JSON.stringify(schema)}`;
  const system = wellFormed(joinText(request.systemPrompt.trim() && request.systemPrompt, format));
  const lines = linesOf(portable(request.messages, offer, isOwn), model.specificationVersion);
  const prefixAt = prefixesOf([system, Object.fromEntries(offer.tools.map((tool) => [tool.name, tool]))], lines);
  const signed = stillSigned(lines, prefixAt, (line) => ownStamp(line) !== undefined);
  const alwaysReasons =
    demands.has('reasoningContent') ||
    model.provider.startsWith('deepseek') ||
    lines.some((line) => line.role === 'assistant' && ownStamp(line)?.reasoning === 'reasoning_content');

  const prompt = lines.map((line): LanguageModelV3Message => {
    if (line.role !== 'assistant') return line;
    const stamp = ownStamp(line);
    const reasoning = stamp?.reasoning ?? (alwaysReasons ? 'reasoning_content' : undefined);
    return assistantMessage(line.content, { own: !!stamp, signed: signed.has(line), reasoning, alwaysReasons });
  });
  if (system) prompt.unshift({ role: 'system', content: system });

  // Unless it is told not to, the Responses API makes every optional argument required, and the model fills it in.
  const tools = speaksResponses(model) ? offer.tools.map((tool) => ({ ...tool, strict: false })) : offer.tools;
  const [newest] = signed.values();
  return {
    call: {
      prompt,
      tools: tools.length > 0 ? tools : undefined,
      ...toolChoiceOf(request, offer),
      // Providers take a format only for an object. Under one, llama.cpp's model can call no tool.
      ...(schema?.type === 'object' &&
        request.tools.length === 0 && {
          responseFormat: { type: 'json', schema: wellFormed(portableSchema(schema, schema)) },
        }),
    },
    offer,
    stamp: (answer) => ({
      model: identity,
      ...(answer.reasoning && { reasoning: answer.reasoning }),
      ...(answer.signed && { signed: answer.signed, prefix: prefixAt(lines.length) }),
      ...(answer.signed && newest && { follows: newest.signed }),
    }),
  };
}
