export { MODEL_POINTS, OUTBOUND_POINTS, PROMPT_POINTS } from './open/gaps.js';
export { guardActivity, type GuardActivity } from './open/hosted.js';
export { forgetSession, openTurn, turnOptions } from './open/open-turn.js';
export type {
  Admission,
  AnswerEnd,
  Denial,
  Gap,
  GuardedTurn,
  JudgeOptions,
  Memo,
  Pending,
  Prompt,
  RunOptions,
  StartedCall,
  TextOptions,
  ToolCall,
  TurnOptions,
  Verdict,
} from './open/types.js';
export type { ApprovalRequest } from './turn/approval-request.js';
export { clientMayAnswer } from './turn/approval-request.js';
export type { Screened } from './tools/screen.js';
