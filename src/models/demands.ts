import { ModelError } from './answer/failure.js';

/** What only some servers want, and would cost the others something. It is learnt from a server's first refusal. */
const DEMANDS = {
  /** DeepSeek and Kimi, of calls that another model made or whose thinking is gone. */
  reasoningContent: /reasoning_content\W.*(must be passed back|is missing)|missing \W?reasoning_content/i,
  /** OpenAI and Groq. */
  fewerTools: /'tools'.*(array too long|maximum number of items)/i,
  /** Bedrock, when the history has calls and no tool is offered. */
  someTool: /toolConfig field must be defined/i,
  /** A server that copies an older form of Anthropic's API. */
  noCaching: /cache_control\W.*(not permitted|unknown|unsupported)|(unknown|unrecognized|unsupported).*cache_control/i,
};

export type Demand = keyof typeof DEMANDS;

export const demandIn = (error: unknown): Demand | undefined =>
  error instanceof ModelError && error.code === 'request_refused'
    ? (Object.keys(DEMANDS) as Demand[]).find((demand) => DEMANDS[demand].test(error.message))
    : undefined;
