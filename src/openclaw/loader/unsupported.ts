// Says why a plugin failed, where the cause is a part of OpenClaw that is not here.
import type { Manifest } from './manifest.js';

type Kind = 'channel' | 'provider';

const INSTEAD: Record<Kind, string> = {
  channel: 'Chat channels are set under "channels" in the config',
  provider: 'Model providers are set under "providers" in the config',
};

export const notSupported = (kind: Kind): string =>
  `It is a ${kind} plugin, and that kind is not supported. ${INSTEAD[kind]}`;

export const declaredKind = ({ channels, providers }: Manifest): Kind | undefined =>
  channels?.length ? 'channel' : providers?.length ? 'provider' : undefined;

function kindThatNeeds(names: readonly string[]): Kind | undefined {
  if (names.some((name) => /^(register|define|create)\w*Channel/.test(name))) return 'channel';
  return names.some((name) => /^(register|define)\w*Provider/.test(name)) ? 'provider' : undefined;
}

export const lacksFromSdk = (names: readonly string[]): string =>
  `It imports ${names.join(', ')} from openclaw/plugin-sdk, which turnstream does not have`;

/** `lacking` is what the plugin imports from the SDK and did not get. */
export function explainFailure(failure: string, manifest: Manifest, lacking: readonly string[]): string {
  const member = /\.(register[A-Z]\w*) is not a function/.exec(failure)?.[1];
  const kind = declaredKind(manifest) ?? kindThatNeeds([...lacking, member ?? '']);
  if (kind) return notSupported(kind);
  if (member) return `It calls api.${member}, which turnstream does not have`;
  return lacking.length > 0 ? `${failure}\n${lacksFromSdk(lacking)}` : failure;
}
