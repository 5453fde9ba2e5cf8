/** kubectl cuts a column at its first line break. */
export function oneLine(text: string): string {
  return text.replace(/\s*[\r\n]\s*/g, ' ');
}

/** Keeps both ends: Helm says where at the start of an error, and what at its end. */
export function shortened(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const half = Math.floor(limit / 2) - 4;
  return `${text.slice(0, half)} [...] ${text.slice(-half)}`.toWellFormed();
}

/** Text from the cluster, with no character left that a terminal would act on. */
export function plainText(text: string): string {
  return text
    .replace(/\r\n/g, '\n')
    .replace(
      /[^\P{Cc}\n\t]|\p{Bidi_Control}/gu,
      (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
    );
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}
