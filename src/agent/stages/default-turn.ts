import type { Stage } from '../turn/turn.js';
import type { Stages } from './index.js';

/** The life of a message. `before_message_write` precedes every write. */
// prettier-ignore
export const defaultTurn = (s: Stages): Stage[] => [
  s.claim,         // inbound_claim
  s.receive,       // message_received, before_dispatch
  s.session,       // session_start
  s.commands,      // slash commands, before_agent_reply
  s.resolveModel,  // before_model_resolve
  s.buildPrompt,   // agent_turn_prepare, before_agent_start, before_prompt_build
  s.gate,          // before_agent_run
  s.loop(
    s.callModel,   // llm_input, before_model_call, model_call_started, the model's stream, model_call_ended
    s.runTools,    // before_tool_call, approval, the tool, before_tool_result, after_tool_call, tool_result_persist
    s.review,      // before_agent_finalize, which may ask for another pass
  ),
  s.finish,        // llm_output, agent_end
  s.send,          // reply_payload_sending, message_sending, deliver, message_sent
];
