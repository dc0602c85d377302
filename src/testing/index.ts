export { demoModel } from '../models/demo-model.js';
export { marbles } from './marbles.js';
export { marblesAsync, type AsyncHelpers } from './marbles-async.js';
export { testTurn } from './test-turn.js';
export { scriptedModel, type ScriptedModel } from './scripted-model.js';
export { record } from '../replay/record.js';
export {
  parseRecording,
  type RecordedCall,
  type RecordedDecision,
  type RecordedStep,
  type RecordedTurn,
  type Recording,
} from '../replay/recording.js';
export { replay, type ChangedTurn, type ReplayReport } from '../replay/replay.js';

export type { DecisionChange } from '../replay/changes.js';
