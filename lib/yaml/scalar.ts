export type Scalar = null | boolean | number | bigint | string;

const words = new Map<string, Scalar>(
  (
    [
      [true, 'y Y yes Yes YES true True TRUE on On ON'],
      [false, 'n N no No NO false False FALSE off Off OFF'],
      [null, ' ~ null Null NULL'],
      [NaN, '.nan .NaN .NAN'],
      [Infinity, '.inf .Inf .INF +.inf +.Inf +.INF'],
      [-Infinity, '-.inf -.Inf -.INF'],
    ] as const
  ).flatMap(([value, spellings]) => spellings.split(' ').map((word) => [word, value] as const)),
);

export function exactInteger(value: bigint): number | bigint {
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

/** The integer that go-yaml reads in a plain scalar, if it fits 64 bits. */
function integerIn(text: string): bigint | undefined {
  const digits = text.replaceAll('_', '').replace(/^0b([-+])/, '$10b');
  const [, sign, body] = /^([-+]?)(0x[\da-f]+|0o[0-7]+|0b[01]+|0[0-7]*|[1-9]\d*)$/i.exec(digits) ?? [];
  if (body === undefined || text.startsWith('_')) return undefined;
  const size = BigInt(body.replace(/^0(?=\d)/, '0o'));
  if (sign === '-') return size <= 2n ** 63n ? -size : undefined;
  return size < 2n ** (sign ? 63n : 64n) ? size : undefined;
}

/** What go-yaml v2 makes of an unquoted scalar. */
export function plainValue(text: string): Scalar {
  const word = words.get(text);
  if (word !== undefined) return word;
  if (!/^[-+.\d]/.test(text)) return text;
  const integer = integerIn(text);
  if (integer !== undefined) return exactInteger(integer);
  const digits = text.startsWith('.') ? text.replace(/(?<=\d)_(?=\d)/g, '') : text.replaceAll('_', '');
  const isFloat = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i.test(digits) && Number.isFinite(Number(digits));
  return isFloat ? Number(digits) : text;
}

/** The value under a tag of the `!!` family, or undefined if the text does not fit it. Other tags leave text as it is. */
export function taggedValue(tag: string, text: string): Scalar | undefined {
  const value = plainValue(text);
  switch (tag) {
    case 'null':
      return value === null ? null : undefined;
    case 'bool':
      return typeof value === 'boolean' ? value : undefined;
    case 'int':
      return integerIn(text) === undefined ? undefined : value;
    case 'float':
      return typeof value === 'number' || typeof value === 'bigint' ? Number(value) : undefined;
    case 'binary':
      return /^[\w+/\r\n]*[=\r\n]*$/.test(text) ? Buffer.from(text, 'base64').toString() : undefined;
    default:
      return text;
  }
}

/** The JSON key for a scalar written as `text`. Floats are printed as Go prints a float32. */
export function keyOf(value: NonNullable<Scalar>, text: string): string {
  if (typeof value !== 'number' || integerIn(text) !== undefined) return String(value);
  const single = Math.fround(value);
  if (!Number.isFinite(single)) return Number.isNaN(single) ? '.nan' : single > 0 ? '.inf' : '-.inf';
  if (Object.is(single, -0)) return '-0';
  let precision = 1;
  while (Math.fround(Number(single.toPrecision(precision))) !== single) precision++;
  const shortest = Number(single.toPrecision(precision));
  const exponential = shortest.toExponential();
  const exponent = Number(exponential.split('e')[1]);
  return exponent < -4 || exponent >= 6 ? exponential.replace(/(?<=e[-+])\d$/, '0$&') : String(shortest);
}
