//! Does a copy of another mail begin at this line?
//!
//! Mail programs announce one in three ways: a rule with a phrase in it, a sentence that says who wrote when, or
//! a block of headers. Shape counts for more than wording, so that languages not listed here mostly work too.

pub(super) struct Opener {
    /// How many lines the announcement takes.
    pub lines: usize,
    pub forward: bool,
    /// A program wrote it, so that what follows is a copy even without quote marks.
    pub certain: bool,
}

/// Stems of "forwarded".
const FORWARDED: &str = "forward|weitergeleitet|transféré|réexpédié|reenviad|inoltrat|doorgestuurd|encaminhad|\
    vidarebefordr|videresend|välitet|edelleenlähet|przekazan|přeposlan|továbbított|iletilen|пересла|пересыла|\
    перенаправл|переадрес|message transmis|转发|轉寄|転送|전달";
/// Stems of "original".
const ORIGINAL: &str = "original|origine|ursprünglich|oorspronkelijk|ursprunglig|oprindelig|opprinnelig|\
    alkuperäinen|oryginaln|původní|eredeti|orijinal|исходное|原始|原邮件|元のメッセージ|원본|reply message";
const WROTE: &str = "wrote|writes|said|schrieb|écrit|escribió|scritto|schreef|escreveu|skrev|kirjoitti|napisał|\
    pisze|napsal|írta|yazdı|a scris|έγραψε|написа|писал|пишет|写道|寫道|書きました|작성|viết|menulis|كتب|כתב";
const FROM: &str =
    "from|von|de|da|van|från|fra|lähettäjä|od|feladó|kimden|от|от кого|отправитель|від|发件人|寄件者|差出人|보낸 사람";
const OTHER_FIELDS: &str = "to|cc|sent|date|subject|an|gesendet|datum|betreff|à|pour|envoyé|objet|sujet|para|\
    enviado|enviado el|enviada em|fecha|asunto|assunto|data|a|inviato|oggetto|aan|verzonden|onderwerp|till|til|\
    skickat|sendt|ämne|emne|do|wysłano|temat|кому|отправлено|дата|тема|收件人|发送时间|主题|主旨|宛先|送信日時|件名|\
    받는 사람|제목";

const LINE_BYTES_MAX: usize = 300;

/// `lines` are trimmed, and run from the line in question to the end.
pub(super) fn opener(lines: &[&str]) -> Option<Opener> {
    if lines[0].is_empty() {
        return None;
    }
    rule(lines).or_else(|| header_block(lines)).or_else(|| notes_heading(lines)).or_else(|| attribution(lines))
}

fn has_any(lower_case: &str, stems: &str) -> bool {
    stems.split('|').any(|stem| lower_case.contains(stem))
}

fn is_any(lower_case: &str, words: &str) -> bool {
    words.as_bytes().split(|&byte| byte == b'|').any(|word| word == lower_case.as_bytes())
}

/// `----- Original Message -----`, or any rule right above a block of headers.
fn rule(lines: &[&str]) -> Option<Opener> {
    const DASHES: [char; 4] = ['-', '_', '=', '—'];
    let inner = lines[0].trim_start_matches(DASHES);
    if lines[0].len() - inner.len() < 2 {
        return None;
    }
    let (phrase, closed) = inner.split_once("--").map_or((inner, false), |(phrase, _)| (phrase, true));
    let phrase = phrase[..phrase.floor_char_boundary(LINE_BYTES_MAX)].trim().to_lowercase();
    let forward = has_any(&phrase, FORWARDED);
    let named = (forward || has_any(&phrase, ORIGINAL)) && !phrase.starts_with("end");
    let next = 1 + lines[1..].iter().take(3).take_while(|line| line.is_empty()).count();
    let headers = lines.get(next..).filter(|rest| !rest.is_empty()).and_then(header_block);
    let is_title = closed && phrase.split(' ').count() <= 4 && has_any(&phrase, "mess|mail|nachricht|mensa|bericht");
    let certain = headers.is_some()
        || (named && (is_title || phrase.starts_with("forwarded by") || (closed && !phrase.is_ascii())))
        || (closed && has_any(&phrase, WROTE) && has_date(&phrase));
    let length = headers.map_or(1, |headers| next + headers.lines);
    (named || certain).then_some(Opener { lines: length, forward, certain })
}

/// The label and value of `From: Ada`, also where the label is starred for bold.
fn field(line: &str) -> Option<(String, &str)> {
    let head = &line[..line.floor_char_boundary(32)];
    let (colon, mark) = head.match_indices([':', '：']).next()?;
    let label = line[..colon].trim_matches(['*', ' ', '\u{a0}']);
    let is_label = !label.is_empty() && label.chars().all(|c| c.is_alphabetic() || c == ' ' || c == '-');
    is_label.then(|| (label.to_lowercase(), &line[colon + mark.len()..]))
}

fn header_block(lines: &[&str]) -> Option<Opener> {
    let (first, value) = field(lines[0])?;
    if !is_any(&first, FROM) && !is_any(&first, OTHER_FIELDS) && !value.contains('@') {
        return None;
    }
    let (mut from, mut known, mut fields, mut length, mut gap) = (false, 0, 0, 0, 0);
    for (index, line) in lines.iter().enumerate().take(40) {
        match field(line) {
            Some((label, _)) if is_any(&label, FROM) && !from => from = true,
            Some((label, _)) if is_any(&label, OTHER_FIELDS) => known += 1,
            Some(_) if length == index => {}
            // Long lists of recipients wrap, and some programs leave a line between fields.
            _ if line.contains(['@', ';']) && length == index => {
                length += 1;
                continue;
            }
            _ if gap == 0 && fields < 4 => {
                gap += 1;
                continue;
            }
            _ => break,
        }
        (fields, length, gap) = (fields + 1, index + 1, 0);
    }
    // "From: Oslo, To: Rome, Date: 3 May" is a journey.
    let block = &lines[..length];
    let (addressed, timed) = (block.iter().any(|it| it.contains('@')), block.iter().any(|it| has_clock(it)));
    let certain = (from && known >= 2 && (addressed || (timed && known >= 3)))
        || (from && known >= 1 && value.contains('@') && timed)
        || (fields >= 4 && value.contains('@') && value.contains(['<', '[']) && timed);
    certain.then_some(Opener { lines: length, forward: false, certain })
}

/// Lotus Notes gives a name and a time without labels, and then `To:`, `cc:` and `Subject:`.
fn notes_heading(lines: &[&str]) -> Option<Opener> {
    let is_stamp = |line: &str| line.ends_with(|c: char| c == 'M' || c.is_ascii_digit()) && has_clock(line);
    let stamp = lines.iter().take(2).position(|line| line.len() < 120 && is_stamp(line) && line.contains('/'))?;
    if stamp == 1 && (lines[0].len() > 60 || lines[0].ends_with(['.', '?', '!'])) {
        return None;
    }
    let labelled = |label: &str, within| lines.iter().take(within).position(|line| line.starts_with(label));
    labelled("To:", stamp + 6)?;
    Some(Opener { lines: labelled("Subject:", 30)? + 1, forward: false, certain: true })
}

/// `On 14 March 2026 at 21:05, Ada <ada@example.com> wrote:`, which may have been wrapped.
fn attribution(lines: &[&str]) -> Option<Opener> {
    let paragraph = lines.iter().take(3).take_while(|line| !line.is_empty() && line.len() <= LINE_BYTES_MAX);
    let length = 1 + paragraph.clone().position(|line| line.ends_with([':', '：']))?;
    let lines_of_it = &lines[..length];
    if length > 1 {
        // The author's last line may stand right above, so a wrapped one must have its date in its first line.
        let quoted = lines_of_it[1..].iter().any(|line| line.starts_with('>') && line.len() > 12);
        if quoted || !has_date(lines[0]) || lines[0].len() < 30 || lines_of_it[1..].iter().any(|it| has_clock(it)) {
            return None;
        }
    }
    let sentence = lines_of_it.join(" ").to_lowercase();
    if has_any(&sentence, FORWARDED) && sentence.split(' ').count() <= 6 {
        let rest = &lines[length..];
        let headers = rest.iter().position(|line| !line.is_empty()).and_then(|next| header_block(&rest[next..]));
        return Some(Opener { lines: length, forward: true, certain: headers.is_some() });
    }
    let addressed = sentence.contains('@') || (sentence.contains(" at ") && sentence.contains('>'));
    let (wrote, dated, timed) = (has_any(&sentence, WROTE), has_date(&sentence), has_clock(&sentence));
    let certain = [wrote, addressed, dated, timed].into_iter().filter(|&sign| sign).count() >= 3;
    // "The log said:" is the author's own, and so is "As Ada wrote in her notes of last week:".
    let by_name = wrote && (addressed || dated || sentence.ends_with("wrote:") || sentence.ends_with("writes:"));
    (certain || by_name || (addressed && (dated || sentence.starts_with("quoting")))).then_some(Opener {
        lines: length,
        forward: false,
        certain,
    })
}

fn has_clock(text: &str) -> bool {
    text.as_bytes().windows(4).any(|it| matches!(it, [b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9']))
}

/// A year, or three numbers joined by the same mark.
fn has_date(text: &str) -> bool {
    let is_year = |digits: &str| digits.len() == 4 && (digits.starts_with("19") || digits.starts_with("20"));
    let is_numeric =
        |word: &str, mark| word.split(mark).count() == 3 && word.split(mark).all(|number| number.parse::<u8>().is_ok());
    text.split(|c: char| !c.is_ascii_digit()).any(is_year)
        || text.split([' ', ',']).any(|word| ['/', '.', '-'].into_iter().any(|mark| is_numeric(word, mark)))
}
