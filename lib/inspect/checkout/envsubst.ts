// `${NAME}` and its bash-like forms, as Flux substitutes them after a build.

export interface Lookup {
  /** `hasDefault` if the expression gives one. */
  value: (name: string, hasDefault: boolean) => string;
  /** Told what each variable came to. */
  onExpanded: (name: string, text: string) => void;
}

const start = /\$\{(#?)(\w+)(:[-=?+]|=|:|\^\^?|,,?|\/[/#%]?|##?|%%?)?/y;

/** Throws for a `${` that Flux could not read either. */
export function envsubst(text: string, lookup: Lookup): string {
  let at = 0;

  function until(end: string): string {
    let result = '';
    while (at < text.length && !end.includes(text.charAt(at))) {
      const pair = text.slice(at, at + 2);
      const isEscape = end ? /^\\[/\\]/.test(pair) && end.includes('/') : pair === '$$';
      if (pair === '${') result += expression();
      else result += text.charAt(isEscape ? (at += 2) - 1 : at++);
    }
    return result;
  }

  function expression(): string {
    start.lastIndex = at;
    const [head, length, name = '', operator = ''] = start.exec(text) ?? [];
    at += head?.length ?? 0;
    const separator = operator === ':' ? ':' : operator.startsWith('/') ? '/' : '';
    const hasArguments = /^[:=/#%]/.test(operator);
    const first = hasArguments ? until(`}${separator}`) : '';
    const second = separator && text.charAt(at) === separator ? (at++, until('}')) : undefined;
    if (!head || text.charAt(at++) !== '}')
      throw new Error(`Flux cannot substitute \${${name}...}: write $\${ for a \${ that is no variable`);
    const value = lookup.value(name, /^(:.|=)$/.test(operator));
    const result = length ? String(Buffer.byteLength(value)) : applied(operator, value, first, second);
    if (value) lookup.onExpanded(name, result);
    return result;
  }

  return text.includes('$') ? until('') : text;
}

function applied(operator: string, value: string, first: string, second?: string): string {
  const replacement = (): string => second ?? '';
  switch (operator) {
    case '^':
      return value.replace(/^./u, (letter) => letter.toUpperCase());
    case '^^':
      return value.toUpperCase();
    case ',':
      return value.replace(/^./u, (letter) => letter.toLowerCase());
    case ',,':
      return value.toLowerCase();
    case ':':
      return value.slice(Number(first)).slice(0, second === undefined ? undefined : Number(second));
    case '/':
      return value.replace(first, replacement);
    case '//':
      return value.replaceAll(first, replacement);
    case '/#':
      return value.startsWith(first) ? value.replace(first, replacement) : value;
    case '/%':
      return value.endsWith(first) ? value.slice(0, value.length - first.length) + replacement() : value;
    default:
      return /^[#%]/.test(operator) ? trimmed(operator, value, first) : value || first;
  }
}

/** Without the shortest match of a pattern at its start (`#`) or its end (`%`), or if doubled without the longest. */
function trimmed(operator: string, value: string, pattern: string): string {
  const wildcards: Record<string, string> = { '*': '.*', '?': '.' };
  const whole = new RegExp(
    `^${pattern.replace(/\*+/g, '*').replace(/[^\w[\]-]/g, (sign) => wildcards[sign] ?? `\\${sign}`)}$`,
  );
  const isAtStart = operator.startsWith('#');
  const lengths = Array.from(value, (_, index) => index + 1);
  const length = (operator.length > 1 ? lengths.reverse() : lengths).find((count) =>
    whole.test(isAtStart ? value.slice(0, count) : value.slice(-count)),
  );
  return length === undefined ? value : isAtStart ? value.slice(length) : value.slice(0, -length);
}
