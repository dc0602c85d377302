export async function listPlugins(_options: { config?: string; json?: boolean }): Promise<void> {}
