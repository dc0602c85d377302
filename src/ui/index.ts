export { agUiHandler } from './ag-ui/handler.js';
export { chatHandler } from './use-chat/handler.js';
