export function count(number, one, many = `${one}s`) {
  return `${number.toLocaleString("en-GB")} ${number === 1 ? one : many}`;
}

export function size(bytes) {
  return bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${Number((bytes / 1e6).toFixed(1))} MB`;
}

/** Why a file cannot be sent, if that is plain before sending it. */
export function tooLarge(file, limit) {
  return file.size > limit ? `The file is over the limit of ${size(limit)}.` : null;
}
