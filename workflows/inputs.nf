// Reads the sample sheet, and checks the parameters against nextflow_schema.json before any task starts.

def checkParameters() {
    def schema = new groovy.json.JsonSlurper().parseText(file("${projectDir}/nextflow_schema.json").text)
    def rules = schema['$defs'].collectEntries { _name, group -> group.properties instanceof Map ? group['properties'] : [:] }
    def errors = params.keySet().findAll { name -> !rules.containsKey(name) }.collect { name -> "--${name} is unknown" }
    rules.findAll { name, _rule -> params[name] != null }.each { name, rule ->
        def value = params[name].toString()
        if (rule['enum'] && !(value in rule['enum'])) {
            errors << "--${name} must be one of ${rule['enum'].join(', ')}"
        }
        if (rule.type == 'integer' && !(value.isInteger() && value.toInteger() >= rule.minimum)) {
            errors << "--${name} must be an integer of at least ${rule.minimum}"
        }
        if (name.endsWith('_args') && value == 'true') {
            errors << "--${name} needs an equals sign, as in --${name}='--seed 1'"
        }
        if (rule.exists && !file(value).exists()) {
            errors << "--${name} ${value} does not exist"
        }
    }
    def requiredNames = params.simulate && !params.input ? ['outdir'] : ['outdir', 'input']
    if (params.input) {
        requiredNames += params.workflow == 'study' ? ['tree', 'model'] : params.reference ? [] : ['sequences', 'tree']
    }
    errors += requiredNames.findAll { name -> !params[name] }.collect { name -> "--${name} is required" }
    if (params.model == 'pretrain' && params.reference && !params.sequences) {
        errors << '--model pretrain needs --sequences'
    }
    if (params.workflow == 'update' && params.model) {
        errors << '--model is for --workflow phylotune or study'
    }
    if (params.grow.toString().toBoolean() ? params.workflow != 'update' : params.query_taxonomy) {
        errors << '--query_taxonomy needs --grow, which is for --workflow update'
    }
    if (errors) {
        error(errors.join('; '))
    }
}

// Returns the rows of the sample sheet as [sample name, file] pairs.
def readSheet(sheet) {
    def separator = ['\t', ',', ';'].find { candidate -> sheet.text.trim().readLines().take(1).any { line -> line.contains(candidate) } } ?: ','
    def table = sheet
        .splitCsv(sep: separator, quote: '"', charset: 'UTF-8')
        .collect { cells -> cells.collect { cell -> (cell ?: '').replace('\uFEFF', '').trim() } }
        .findAll { cells -> cells.any() }
    def header = table ? table[0].collect { name -> name.toLowerCase() } : []
    if (table.size() < 2 || !header.containsAll(['sample', 'fasta'])) {
        error("${sheet}: needs the columns sample and fasta, and at least one row")
    }
    def rows = table.tail().collect { cells ->
        def name = cells[header.indexOf('sample')]
        def path = cells[header.indexOf('fasta')]
        def sampleFile = !path ? null : path.contains('://') ? file(path, glob: false) : sheet.parent.resolve(path)
        if (!name || !sampleFile?.exists()) {
            error("${sheet}: the row '${cells.join(separator)}' needs a name and a file that exists")
        }
        [name, sampleFile]
    }
    def duplicateNames = rows.countBy { row -> row[0] }.findAll { _name, count -> count > 1 }.keySet()
    if (params.workflow == 'study' && duplicateNames) {
        error("${sheet}: more than one row is the genome ${duplicateNames.join(', ')}; give each genome one file")
    }
    return rows
}

// Returns a list of the one file, or an empty list if path is null.
def listOptionalFile(path) {
    return path ? [file(path)] : []
}

// Returns a name that is safe for a directory or a task. A changed or reserved name gets a hash suffix, so that
// distinct names stay distinct.
def sanitiseName(name) {
    def sanitised = name.replaceAll('[^A-Za-z0-9_.-]|^[.-]', '_').take(60)
    return sanitised == name && !(name in ['reference', 'trained_reference', 'multiqc', 'pipeline_info']) ? name : "${sanitised}_${name.md5().take(6)}".toString()
}
