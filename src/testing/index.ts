export { demoModel } from './demo-model.js';
export { marbles } from './marbles.js';
export { scriptedModel, type ScriptedModel, type ScriptStep } from './scripted-model.js';
