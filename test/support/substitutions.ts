export const variables: Record<string, string> = { A: 'one.two.three', UP: 'LOUD', PATHS: 'a/b/c', EMPTY: '' };

/** Each text with what Flux makes of it, or null where it refuses it. test/peers holds them to `flux envsubst`. */
export const substitutions: [string, string | null][] = [
  ['${A} $A ${NONE}.', 'one.two.three $A .'],
  ['$${A} $$ $$$$ a$', '${A} $ $$ a$'],
  ['${NONE:=x} ${NONE=x:y} ${EMPTY:-x} ${UP:-x} ${NONE:=${UP}!}', 'x x:y x LOUD LOUD!'],
  ['${A^} ${A^^} ${UP,} ${UP,,} ${#A}', 'One.two.three ONE.TWO.THREE lOUD loud 13'],
  ['${A:4} ${A:4:3} ${A:40}', 'two.three two '],
  ['${A#*.} ${A##*.} ${A%.*} ${A%%.*} ${A#x} ${PATHS##*/}', 'two.three three one.two one one.two.three c'],
  [
    '${A/./-} ${A//./-} ${A/#one/1} ${A/%three/3} ${A/#two/2}',
    'one-two.three one-two-three 1.two.three one.two.3 one.two.three',
  ],
  ['${PATHS//\\//-} ${A//./}', 'a-b-c onetwothree'],
  ['${A.b}', null],
  ['${A', null],
  ['${}', null],
  ['${NONE-x}', null],
];
