//! A person's health, insurance and money.
//!
//! Software for clinics, insurers and banks is full of the same words, so a term counts only when it
//! is said of someone, and does not name a part of the software.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Hit, Rule, pattern_of};

const HEALTH: &str = r"(?i) \b (?:
      diagnosed \s with | (?: medical | health | heart | chronic | pre-?existing ) \s condition | serious \s (?: disease | illness ) | terminally \s ill
    | cancer | tumou?r | leuka?emia | lymphoma | melanoma | chemo\w* | radiotherapy | oncolog\w+ | biopsy | remission | diabet(?:es|ic) | insulin | hiv | hepatitis | herpes
    | epilep\w+ | seizures? | asthma\w* | arthritis | crohn\w* | colitis | lupus | sclerosis | parkinson\w* | alzheimer\w* | dementia | hypertension | blood \s pressure
    | heart \s (?: attack | disease | failure ) | (?: had | suffered | after ) \s a \s stroke | (?: kidney | liver | renal ) \s (?: disease | failure ) | dialysis | transplant | migraines?
    | depression | anxiety | bipolar | schizo\w+ | ptsd | adhd | ocd | autis\w+ | anorexia | bulimia | \w+ \s disorder | panic \s attacks? | suicid\w+ | self-harm
    | psychiatri\w+ | therapist | (?: in | to | for ) \s (?: therapy | rehab | counsell?ing ) | addiction | alcoholi\w+ | overdose | sober | mental \s (?: health | illness )
    | pregnan\w+ | miscarriage | abortion | ivf | fertility | surgery | hospitali[sz]ed | (?: in | to | from ) \s (?: the \s )? (?: hospital | icu | hospice ) | (?: sick | medical ) \s leave
    | glaucoma | cataracts? | anaemia | anemia | pneumonia | endometriosis | concussion | insomnia | dyslexi\w+ | relapse\w* | burnout \s leave | (?: broke | fractured ) \s (?: his | her | my ) \s (?: arm | leg | hip | wrist | back | ankle )
    | tested \s positive | covid | disability | wheelchair | allergic \s to | prescribed | (?: on | takes | taking | takes \s \w+ | his | her | my ) \s medications? | antidepressants? | [0-9] \s? mg
    | metformin | sertraline | fluoxetine | prozac | zoloft | lexapro | lithium | adderall | xanax | oxycodone | methadone | warfarin | lisinopril | ozempic | [a-z]{3,} (?: statin | azepam | oxetine | pril | olol | mab | opram )
    | (?: his | her | my | their | 's ) \s (?: \w+ \s )? diagnosis (?: \s is | \s was | : )
    ) \b";
const INSURANCE: &str = r"(?i) \b (?:
      uninsured | underinsured | (?: no | without | lost | losing | lose | lacks? | afford | have | denied | refused | dropped \s from ) \s (?: (?: his | her | my | their | any ) \s )? (?: (?: health | medical | dental | life | car | home ) \s )? insurance
    | (?: lost | losing | lose | no | denied | refused ) \s (?: (?: his | her | my | their ) \s )? (?: health | medical | dental ) \s (?: cover(?:age)? | plan )
    | (?: his | her | my | their | 's ) \s (?: \S+ \s ){0,2} (?: insurance | insurer | premiums? | deductible | copay )
    | (?: insurer | insurance (?: \s company )? ) \s (?: \w+ \s )? (?: denied | refused | rejected | cancell?ed | dropped | lapsed | declined | won't | will \s not | raised )
    | (?: claim | policy | coverage | cover | authori[sz]ation ) \s (?: \S*[0-9]\S* \s )? (?: for \s (?: \S+ \s ){1,6} )? (?: was | got | has \s been | has | had ) \s (?: denied | lapsed | cancell?ed | settled | turned \s down )
    | (?: on | for | lost | under ) \s (?: medicaid | medicare | cobra ) | workers'? \s comp\w* | out-of-pocket | out \s of \s (?: pocket | network )
    ) \b";
const MONEY: &str = r"(?i) (?: \b (?:
      bankrupt\w* | insolven\w+ | foreclos\w+ | evicted \s from \s (?: his | her | my | their ) | (?: facing | faces ) \s eviction | eviction \s notice | in \s savings | an \s inheritance | make \s (?: the \s )? rent | repossess\w+ | garnish\w+ | laid \s off | unemploy\w+ | lost \s (?: his | her | my | their ) \s job
    | food \s stamps | (?: on | claims | receives ) \s (?: welfare | benefits | universal \s credit ) | payday \s loans? | child \s support | alimony | back \s taxes | debt \s collect\w+ | in \s (?: debt | arrears | collections ) | overdrawn | overdraft
    | (?: card | medical | student | gambling | loan | tax ) \s debts? | student \s loans? | defaulted \s on | can(?:no|')t \s (?: afford | pay ) | paycheck \s to \s paycheck
    | (?: behind | late ) \s on \s (?: \w+ \s ){0,2} (?: rent | mortgage | payments? | loan | bills ) | missed \s (?: \w+ \s ){1,3} payments?
    | (?: his | her | my | their | 's ) \s (?: \w+ \s )? (?: salary | income | wages | mortgage | debts? | savings | net \s worth | pension | loan | inheritance )
    | (?: credit | fico ) \s score \s (?: \w+ \s ){0,2} [0-9]{3}
    ) \b
    | \b (?: salary | income | earns | earning | makes | owes | owing | savings | balance | net \s worth | inherited | paid ) \s (?: [a-z]+ \s ){0,3} (?: \$ | \xC2\xA3 | \xE2\x82\xAC | usd \s | eur \s | gbp \s ) [0-9]
    | \b (?: salary | income | earns | owes ) [\s:=]+ (?: [a-z]+ \s ){0,2} [0-9][0-9,.]{3,} )";

static PERSON: LazyLock<Regex> = LazyLock::new(|| {
    pattern_of(
        r"(?: \b I \b | (?i: \b (?: my | he | she | his | her | him | they | their | wife | husband | partner | spouse | mother | father | mom | mum | dad | son | daughter | child | kid
            | sister | brother | family | friend | colleague | coworker | teammate | manager | boss | someone | person | man | woman | diagnosed | suffers
            | user | customer | patient | client | employee | owner | maintainer | reporter | tester | member | applicant | contractor | founder | developer | engineer | author | reviewer
            | caller | tenant | borrower | policyholder | claimant | subscriber | student | intern | contributor | operator | requester | holder | lead | volunteer | driver | resident
            | designer | analyst | admin | director | teacher | nurse | ceo | cto | freelancer | consultant | landlord | candidate | neighbou?r | roommate | girlfriend | boyfriend ) \b )
          | \b [A-Z][a-z]+ (?: 's | \s (?: has | is | was | takes | owes | earns | lost | filed ) ) \b )",
    )
});
static SOFTWARE_NOUN: LazyLock<Regex> = LazyLock::new(|| {
    pattern_of(
        r"(?i) ^ (?: [_./] \w | (?: [\ -] [a-z]+ )? [\ -] (?: api | banner | button | calculator | chart | checkbox | class | classifier | codes? | column | component | dashboard | data(?:set|base)? | dropdown | endpoint | enum
            | feature | fields? | filter | fixtures? | flag | flow | form | handler | icon | input | job | label | logic | model | module | option | page | parser | questionnaire | reminders? | route | rules? | schema
            | screen | section | service | slider | state | status | suite | tab | table | template | tests? | toggle | tracker | type | validat\w+ | view | widget | wizard | workflow ) \b )",
    )
});
static HYPOTHETICAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern_of(
        r"(?i) \b (?: if | whether | when | whenever | lets | allows | any | every | each | synthetic | fake | mock ) \s (?: (?: a | an | the ) \s )? (?: user | customer | patient | member | client | applicant | account )",
    )
});

pub fn rules() -> Vec<Rule> {
    vec![
        Rule::new("health", HEALTH, is_said_of_someone),
        Rule::new("insurance", INSURANCE, is_said_of_someone),
        Rule::new("finances", MONEY, is_said_of_someone),
    ]
}

fn is_said_of_someone(hit: &Hit) -> bool {
    let is_part_of_a_name = hit.before().ends_with(['/', '_', '.', '`', '"']);
    let is_unmistakable =
        ["uninsured", "no insurance", "medical condition", "serious disease", "prescribed"]
            .iter()
            .any(|phrase| hit.whole().eq_ignore_ascii_case(phrase))
            || hit.whole().to_lowercase().ends_with("mg");
    let is_of_a_person = PERSON
        .find_iter(hit.text.as_bytes())
        .any(|person| !SOFTWARE_NOUN.is_match(&hit.text.as_bytes()[person.end()..]));
    (is_of_a_person || is_unmistakable)
        && !is_part_of_a_name
        && !SOFTWARE_NOUN.is_match(hit.after().as_bytes())
        && !HYPOTHETICAL.is_match(hit.text.as_bytes())
}
