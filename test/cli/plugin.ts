/** The files of a folder whose config loads one plugin, with `body` as its `register(api)`. */
export const withPlugin = (body: string, config: object = {}) => ({
  'turnstream.json5': {
    plugins: { load: { paths: ['./mine.mjs'] }, entries: { mine: { hooks: { allowConversationAccess: true } } } },
    ...config,
  },
  'mine.mjs': `export default { id: 'mine', register(api) { ${body} } };`,
});

/** Offers the tool `wipe`, and asks for approval of each call. */
export const ASKING = `
  const parameters = { type: 'object', properties: { path: { type: 'string' } } };
  api.registerTool({ name: 'wipe', description: 'Wipes', parameters, execute: () => ({ content: [{ type: 'text', text: 'wiped' }] }) });
  api.on('before_tool_call', () => ({ requireApproval: { title: 'Wipe it?', description: 'For good' } }));`;

export const using = (mock: { provider: object }) => ({ model: 'local/m', providers: { local: mock.provider } });
