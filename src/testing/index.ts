export { demoModel } from './demo-model.js';
export { marbles } from './marbles.js';
export { scriptedModel, type ScriptedModel, type ScriptStep } from './scripted-model.js';
export { record } from './recording-tap.js';
export { parseRecording, type Recording } from './recording.js';
export { replay, type ReplayReport } from './replay.js';
