// An app on LangChain's CommonJS build, which it loads after its policy. It prints a run's events and checkpoints.
const [dist, baseURL, messages] = process.argv.slice(2);
const hooks = require(`${dist}/index.js`).createHooks();
hooks.use(require(`${dist}/plugins.js`).redact());
const middleware = [require(`${dist}/langchain.js`).guardMiddleware(hooks)];

const { MemorySaver } = require('@langchain/langgraph');
const { ChatOpenAI } = require('@langchain/openai');
const { createAgent } = require('langchain');

const model = new ChatOpenAI({ model: 'gpt-4o', apiKey: 'dummy', configuration: { baseURL } });
const [checkpointer, config] = [new MemorySaver(), { configurable: { thread_id: 's' } }];
Array.fromAsync(createAgent({ model, checkpointer, middleware }).streamEvents({ messages }, config)).then(
  async (events) => console.log(JSON.stringify([events, await Array.fromAsync(checkpointer.list(config))])),
);
