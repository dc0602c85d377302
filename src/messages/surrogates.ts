/** Whether the text ends in the first half of a surrogate pair, which can be neither judged nor shown yet. */
export const endsInHalf = (text: string): boolean => (text.charCodeAt(text.length - 1) & 0xfc00) === 0xd800;
