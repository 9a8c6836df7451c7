//! Terms for health, insurance and money. A word with a common second meaning, such as "stroke",
//! "premium" or "broke", is listed only inside a phrase. `OWN` stands for a possessive.

const HEALTH: &str = r"
    # Conditions
      (?: medical | health | heart | chronic | pre-?existing | skin | lung | autoimmune | genetic )
      \s (?: condition | issues? | problems? | reasons | emergency | history )
    | (?: \w+ \s )? (?: disease | illness ) | \w+ \s (?: disorder | palsy | dystrophy )
    | (?: down | tourette | asperger | bowel | fatigue | tunnel | ovary ) (?: 's )? \s syndrome
    | (?: terminally | seriously | chronically | critically | mentally ) \s ill 
    | off \s (?: work \s )? (?: sick | ill | with \s stress )
    | [a-z]{3,} (?: itis | a?emia | ectomy | otomy | oscopy | plasty | algia | opathy | plegi[ac]
      | noma | coma | phoma | eloma | stoma | rrhoea | rrhea | phobia | lepsy )
    | (?: scler | fibr | cirrh | tubercul | psych | thromb | scoli | endometri | osteopor
      | sten ) osis
    | cancer | tumou?r | malignant | metasta\w+ | remission | diabet(?:es|ic) | hiv | herpes | coma
    | epileptic | seizures? | asthma\w* | crohn\w* | lupus | parkinson\w* | alzheimer\w* | dementia
    | hypertension | blood \s (?: pressure | sugar | clot | tests? | work ) | cholesterol | obes\w+
    | heart \s (?: attack | failure | murmur )
    | (?: had | suffered | after | since | from ) \s a \s stroke
    | (?: kidney | liver | renal ) \s (?: failure | stones? ) | migraines? | cataracts? | pneumonia
    | concussion | insomnia | covid | c(?:o)?eliac | psoriasis | eczema | apno?ea | arrhythmia
    | aneurysm | hernia\w* | ulcers? | gout | shingles | malaria | measles | sepsis | syphilis
    | chlamydia | tinnitus | vertigo | sciatica | sickle \s cell | \w*thyroid\w* | menopaus\w+
    | (?: chest | back | chronic | joint | nerve ) \s pain | chronic \s fatigue
    | slipped \s disc | the \s flu
    | (?: ear | chest | kidney | lung | sinus | tract | bladder ) \s infection
    | (?: brain | spinal | back | head | knee | wrist | neck | strain ) \s injury
    | (?: broke | broken | fractured | tore | torn | sprained ) \s (?: OWN \s )?
      (?: arm | leg | hip | wrist | ankle | collarbone | ribs? | acl | knee | shoulder )
    | (?-i: ALS | COPD | PCOS | IBS | STI | UTI | AIDS | RSI | CPAP | HRT | MRI | IVF | CFS | MRSA
      | HPV | GERD | IBD | CKD | CHF | DVT | TBI | BPD | POTS | PrEP | ECG | EKG | AFib )
    | bedridden | housebound | paraly[sz]ed \s from | crutches | prosthe(?:tic|sis) | stutter\w*
    | angina | emphysema | acne | alopecia | jaundice | dengue | cholera | polio | mumps
    | chickenpox
    | pre-?eclampsia | stillbirth | morning \s sickness | food \s poisoning | root \s canal | detox
    | (?: ct | pet ) \s scan | x-ray | smear \s test | stents? | catheter | birth \s control
    | macular | dyspraxia | neurodivergent | psychotic | manic | tremors? | palpitations
    | tourette\w*
    | (?: has | have | with | OWN ) \s (?-i: MS | TB )
    | deaf | (?: legally | going | partially | colou?r ) [\ -]? blind
    | (?: is | am ) \s blind \s and
    | visually \s impaired | hearing \s (?: loss | aids? )
    | disability | wheelchair 
    | allergic \s to \s (?: \w*nuts? | shellfish | latex | gluten | dairy | eggs | bees? | sulfa )
    | (?: nut | peanut | severe | food ) \s allerg\w+
    | immunocompromised | tested \s positive | back \s positive \s for
    | (?: losing | lost ) \s OWN \s (?: hearing | sight | vision | baby ) | \w+ \s headaches | strep
    | (?: he | she | wife | husband | son | daughter ) \s suffers \s from | (?: hb )? a1c
    | viral \s load
    # The mind
    | depression | depressed | anxiety | bipolar | schizo\w+ | ptsd | adhd | ocd | autis\w+
    | anorexi\w+ | bulimi\w+ | panic \s attacks? | suicid\w+ | self-harm | dyslexi\w+ | dysphoria
    | psychiatri\w+ | psychologist | therapist | addict(?:ion|ed)? | alcoholi\w+ | overdose\w*
    | sober | relapse\w* | mental \s health | (?: nervous | mental ) \s breakdown | burnout
    | (?: drinking | drug | gambling ) \s problem | substance \s abuse | (?-i: AA ) \s meetings?
    # Care
    | diagnosed \s with | OWN \s (?: \w+ \s )? diagnosis (?: \s is | \s was | \s of | : )
    | (?: his | her | my ) \s (?: diagnosis | doctor | surgeon | prescription | symptoms | gp )
    | chemo\w* | \w*therapy | oncolog\w+ | (?: cardio | neuro | dermato | gyna?eco | uro ) logist
    | biopsy | mammogram | dialysis | transplant | rehab | counsell?ing | surgery
    | (?: a | OWN ) \s pacemaker
    | (?: hip | knee | valve ) \s replacement | (?: heart | triple ) \s bypass | amputat\w+
    | pregnan\w+ | miscarri\w+ | abortion | (?:in)?fertility | c-section | gave \s birth
      | postpartum
    | weeks \s along | expecting \s (?: a \s baby | twins ) | (?: maternity | bereavement ) \s leave
    | (?: kidney | gall \s? bladder | prostate | tonsils
      | ovar(?:y|ies) | uterus | pancreas | cervix )
    | hospitali[sz]ed | (?: in | to | from | at | of ) \s (?: the \s )? (?: hospital | hospice )
    | (?: in | to ) \s the \s (?-i: ICU | ER ) | (?: intensive | palliative ) \s care
    | emergency \s room | (?: sick | medical | stress ) \s leave
    # Drugs
    | (?: was | been | is | got | doctor ) \s prescribed | [0-9]+ \s? (?: mg | mcg )
    | (?: on | takes | taking | takes \s \w+ | OWN ) \s (?: medications? | meds )
    | (?: takes | taking ) \s \w+ \s (?: every \s (?: morning | night ) | at \s bedtime
      | twice \s a \s day )
    | (?: radiation | hormone | cancer | medical ) \s treatment | vyvanse | concerta | wellbutrin
    | valium | ambien | lipitor | truvada | viagra | tramadol | morphine | fentanyl | albuterol
    | anti(?: depressant | psychotic | biotic | retroviral ) s? | painkillers | opioids? | inhaler
    | blood \s thinners | beta \s blockers | statins | epipen | insulin | metformin | sertraline
    | prozac | zoloft | lexapro | (?: on | takes | taking ) \s lithium | adderall | ritalin | xanax
    | methadone | suboxone | warfarin | ozempic | wegovy | humira | prednisone | gabapentin
    | [a-z]{3,} (?: statin | azepam | oxetine | opril | olol | mab | opram | codone | cillin | mycin
      | prazole | sartan | apine | glutide | thyroxine | triptan | trexate | phenidate
      | otrigine )";

const INSURANCE: &str = r"
      # Having it, or not
      (?: without | lost | no ) \s cover(?:age)? \s (?: since | after | until | through )
    | (?: un | under ) insured | uninsurable | insured \s (?: through | with | by | under | for )
    | (?: no | without | lost | losing | lose | loses | lacks? | afford | have | has | denied
      | refused
      | get | carry | carries | dropped \s from | down \s for | bought | took \s out | cancell?ed
      | on | off )
      \s (?: (?: OWN | any | a ) \s )? (?: \w+ \s )? insurance
    | (?: health | medical | dental | life | disability | vision )
      \s (?: insurance | cover(?:age)? | plan | policy )
    | OWN \s (?: \S+ \s ){0,2} (?: insurance | insurer | premiums | deductible | co-?pays? )
    | (?: his | her | my ) \s (?: \w+ \s )? (?: premium | excess ) \s
    (?: is | was | went | rose | \w+ed )
    | (?: his | her ) \s (?: \w+ \s )? claim \s (?: for | was | is | with )
    | (?: his | her ) \s (?: cover(?:age)? | policy ) \s (?: lapse | end | expire | ran \s out ) \w*
    | (?: employer | (?: wife | husband | spouse | parent | mother | father ) s? ) (?: 's? )?
      \s (?: plan | policy )
    # Claims
    | (?: insurer | insurance (?: \s company )? ) \s (?: \w+ \s )? (?: denied | refused | rejected
      | cancell?ed | dropped | lapsed | declined | won't | will \s not | raised | paid | covers )
    | (?: claim | policy | coverage | cover ) \s (?: \S*[0-9]\S* \s )?
    (?: for \s (?: \S+ \s ){1,6} )?
      (?: was | got | has \s been | has | had ) \s (?: denied | lapsed | settled | turned \s down )
    | (?: filed | made | submitted ) \s an? \s (?: \w+ \s )? claim | insurance \s
    (?: claim | payout )
    # Schemes, insurers and their terms
    | (?: prior | pre ) [\ -]? authori[sz]ation | medicaid | medicare | medi-cal | (?-i: COBRA )
    | (?: aca | bronze | kaiser | anthem ) \s (?: \w+ \s )? plan | medigap | allstate
    | state \s farm
    | (?-i: PPO | HMO | HSA | EOB ) | aetna | cigna | humana | bupa | tricare | obamacare | geico
    | blue \s (?: cross | shield ) | united \s? health\w* | (?: [0-9,]+ | high ) [\ -]
    (?: deductible | co-?pay )
    | workers'? \s comp\w* | out [\ -] of [\ -] (?: pocket | network ) | no-claims";

const MONEY: &str = r"
      # Bankruptcy, and losing a home or a job
      (?: for | declared | declaring | went | going | through | is | was | am | in | OWN | personal
      | [a-z]+ly )
      \s bankrupt\w* | (?: filed | filing ) \s (?: for \s )? chapter \s (?: 7 | 13 )
    | chapter \s (?: 7 | 13 ) \s bankruptcy | insolven\w+ | foreclos\w+
    | evicted \s from \s OWN | (?: being | getting ) \s evicted | (?: facing | faces ) \s eviction
    | eviction \s notice | homeless | repossess\w+ | garnish\w+ | bailiffs? | lien | pawned
    | seized \s by | (?: lost | lose | losing | sell | sold ) \s OWN \s
    (?: job | house | home | flat )
    | laid \s off | made \s redundant | unemploy\w+ | out \s of \s (?: work | money ) | severance
    # Hardship and benefits
    | (?: is | am | 'm | flat | are ) \s broke | until \s payday | paycheck \s to \s paycheck
    | (?: financial | money ) \s (?: trouble | hardship | difficult | problem | worries ) \w*
    | struggling \s (?: financially | to \s pay ) | make \s (?: the \s )? rent | ends \s meet
    | (?: salary | pay | cash ) \s advance | (?: cover | pay ) \s (?: OWN \s | the \s )? rent
    | pay \s cut
    | (?-i: CCJs? | IVA ) | furloughed
    | (?: lives | living | survives | relies ) \s on \s (?: \w+ \s ){0,2}
      (?: pension | income | savings | wage | allowance )
    | penniless | loan \s shark | section \s 8 \s (?: housing | voucher ) | trust \s fund
    | in \s savings | an \s inheritance | food \s (?: stamps | banks? ) | (?-i: SNAP | SSDI | SSI )
    | (?: on | claims | claiming | receives | gets ) \s (?: \w+ \s )? (?: welfare | benefits )
    | universal \s credit | housing \s benefit | child \s support | alimony
    | (?: back | unpaid ) \s taxes
    # Debt
    | debt \s (?: collect\w+ | management | relief ) | in \s (?: arrears | collections ) | creditors
    | (?: in | of | into ) \s debt (?: [.,;] \s? | $ | \s (?: and | after | since | from ) )
    | overdrawn | overdraft | (?: card | medical | student | gambling | loan | tax ) \s debts?
    | (?: student | payday | personal | car ) \s loans? | defaulted \s on | remortgag\w+
    | (?: took \s out | refused | denied | rejected \s for | down \s for | second )
      \s (?: an? \s )? (?: \w+ \s )? (?: loan | mortgage )
    | maxed \s out \s (?: \w+ \s ){1,2} cards? | (?: bad | poor ) \s credit | medical \s bills
    | (?: can(?:no|')t | could(?:\sno|n')t | no \s longer | unable \s to ) \s (?: afford | pay )
      \s (?: \w+ \s ){0,2}? (?: rent | bills? | mortgage | food | groceries | fees? | subscription
      | treatment | tuition | childcare | loan | plan | licen[cs]e | pay | heating | laptop )
    | (?: behind | late ) \s (?: on | with ) \s (?: \w+ \s ){0,2}
      (?: rent | mortgage | payments? | loan | bills | taxes )
    | missed \s (?: \w+ \s ){1,3} (?:re)?payments?
    # Income, savings and sums
    | OWN \s (?: \w+ \s )? (?: salary | income | wages | mortgage | debts? | savings | net \s worth
      | pension | loan | inheritance | paycheck | 401\(?k | rent | bank \s balance | take-home
      | credit \s (?: score | rating ) | tax \s (?: bill | refund ) )
    | (?: credit \s score | fico ) \s (?: \w+ \s ){0,3} [0-9]{3}
    | (?: salary | income | earns | earning | earned | owes | owed | owe | owing | savings | balance
      | net \s worth | inherited | borrowed | is \s paid | gets \s paid | bonus | debt | makes
      | a \s (?: pay \s )? (?: raise | rise | cut ) | compensation | wage )
      [\s:=]+ (?: [a-z-]+ \s ){0,4} AMOUNT
    | [0-9]+ k? \s (?: left \s )? in \s (?: OWN \s )? (?: checking | the \s bank | account )
    | (?: salary | income | earns | owes ) [\s:=]+ (?: [a-z]+ \s ){0,2} [0-9][0-9,.]{3,}
    | [0-9]+ k? \s (?: in | of ) \s debt";

/// Hints are everyday words of each field. One says little, and two say a lot.
pub const HEALTH_HINTS: &str = "doctor doctors surgeon clinic hospital ward ambulance physio
    specialist appointment operation treatment treated recovering recovery symptoms diagnosis
    diagnosed medication medicine pills tablets prescription dose doses injections infusion scan
    ultrasound blood heart lung lungs kidney liver brain spine spinal knee hip leg arm eye eyes
    stomach breast prostate ovarian bowel bone skin hormone pain ill sick injury injured accident
    infection fever stroke defect syndrome chronic lump cyst fracture allergy allergies allergic
    medical born trimester baby flare sight hearing paralysed paralyzed disabled condition attack";
pub const INSURANCE_HINTS: &str = "insurer insurers insurance insured premium premiums deductible
    copay claim cover covered coverage policy homeowners renters adjuster payout beneficiary lapsed
    denied damage accident theft flood fire underwriter annuity";
pub const MONEY_HINTS: &str = "owes owe owed debt debts loan loans mortgage rent salary wages
    savings pension benefits bank checking funds insufficient afford pay pays paid paycheck payday
    fired jobless bills tax irs dollars euros pounds money cash bounced declined lender overdue
    borrowed income retirement divorce frozen gambling bankruptcy bankrupt";

/// A sum above zero. The escapes are the signs for pounds, yen, euros and rupees.
const AMOUNT: &str = r"(?:
      (?: \$ | \xC2[\xA3\xA5] | \xE2\x82[\xAC\xB9]
        | (?: usd | eur | gbp | chf ) \s ) [1-9][0-9,.]* k?
    | [1-9][0-9,.]* \s? (?: dollars | euros? | pounds | usd | eur | gbp | lakh | grand
      | k \s (?: a | per ) \s year ) )";

pub fn health() -> String {
    expand(HEALTH)
}

pub fn insurance() -> String {
    expand(INSURANCE)
}

pub fn money() -> String {
    expand(MONEY)
}

fn expand(terms: &str) -> String {
    let terms = terms
        .replace("OWN", "(?: his | her | my | their | 's )")
        .replace("AMOUNT", AMOUNT);
    format!(r"(?i) \b (?: {terms} ) (?: \b | $ )")
}
