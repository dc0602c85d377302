import type { OpenFeature } from '../feature.js';

export const open: OpenFeature = () => ({});
