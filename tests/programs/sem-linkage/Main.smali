# References that do not link, which javac would refuse. Each must fail only when it is reached.

.class public interface abstract LTask;
.method public abstract run()V
.end method

.class public LOrphan;
.super LMissing;

.class Lother/Internal;
.field public static inherited:I = 41
.method public constructor <init>()V
    .registers 1
    invoke-direct {p0}, Ljava/lang/Object;-><init>()V
    return-void
.end method

.class public abstract Lother/Base;
.super Lother/Internal;
.implements LTask;
.field private secret:I
.field public final fixed:I
.field static local:I
.field public static open:I
.method public constructor <init>()V
    .registers 1
    invoke-direct {p0}, Lother/Internal;-><init>()V
    return-void
.end method

.method private static hidden()V
    .registers 0
    return-void
.end method

.method public abstract unwritten()V
.end method

.method number()I
    .registers 2
    const/16 v0, 42
    return v0
.end method

.method public named()I
    .registers 1
    invoke-virtual {p0}, Lother/Base;->number()I
    move-result p0
    return p0
.end method

.class public LMain;
.super Lother/Base;
.field static progress:I
.method public constructor <init>()V
    .registers 1
    invoke-direct {p0}, Lother/Base;-><init>()V
    return-void
.end method

.method public number()I
    .registers 2
    const/16 v0, 43
    return v0
.end method

.method static missing_class_new(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    new-instance v0, LMissing;
    return-void
.end method

.method static missing_class_array(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    const/4 v0, 1
    new-array v0, v0, [LMissing;
    return-void
.end method

.method static missing_class_constant(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    const-class v0, LMissing;
    return-void
.end method

.method static missing_class_cast(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    check-cast p0, LMissing;
    return-void
.end method

.method static missing_class_test(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    instance-of v0, p0, LMissing;
    return-void
.end method

.method static missing_class_static(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    sget-wide v0, LMissing;->wide:J
    return-void
.end method

.method static missing_class_call(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    invoke-static {p0}, LMissing;->take(Ljava/lang/Object;)V
    return-void
.end method

.method static missing_superclass(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    new-instance v0, LOrphan;
    return-void
.end method

.method static missing_field_read(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    iget v0, p0, LMain;->absent:I
    return-void
.end method

.method static missing_field_wide_write(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    const-wide/16 v0, 1
    iput-wide v0, p0, LMain;->absent:J
    return-void
.end method

.method static missing_field_static_write(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    sput-object p0, LMain;->absent:Ljava/lang/Object;
    return-void
.end method

.method static missing_method_virtual(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    invoke-virtual {p0}, LMain;->absent()V
    return-void
.end method

.method static missing_method_static(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    const-wide/16 v0, 1
    invoke-static {p0, v0, v1, v0, v1}, LMain;->absent(LMain;JJ)J
    return-void
.end method

.method static missing_method_interface(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    invoke-interface {p0}, LTask;->absent()V
    return-void
.end method

.method static private_field(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    iget v0, p0, Lother/Base;->secret:I
    return-void
.end method

.method static package_field(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    sget v0, Lother/Base;->local:I
    return-void
.end method

.method static final_field(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    const/4 v0, 1
    iput v0, p0, Lother/Base;->fixed:I
    return-void
.end method

.method static private_method(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    invoke-static {}, Lother/Base;->hidden()V
    return-void
.end method

.method static package_class(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    new-instance v0, Lother/Internal;
    return-void
.end method

.method static static_as_instance(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    iget v0, p0, Lother/Base;->open:I
    return-void
.end method

.method static instance_as_static(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    invoke-static {}, Lother/Base;->named()I
    return-void
.end method

.method static abstract_class(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    new-instance v0, Lother/Base;
    return-void
.end method

.method static abstract_method(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    invoke-virtual {p0}, Lother/Base;->unwritten()V
    return-void
.end method

.method static miranda_method(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    invoke-virtual {p0}, LMain;->run()V
    return-void
.end method

.method static unimplemented_interface_method(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    invoke-interface {p0}, LTask;->run()V
    return-void
.end method

.method static unimplemented_by_a_known_class(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    new-instance v0, LMain;
    invoke-direct {v0}, LMain;-><init>()V
    invoke-interface {v0}, LTask;->run()V
    return-void
.end method

.method static foreign_interface(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    invoke-interface {p0}, Ljava/lang/Runnable;->run()V
    return-void
.end method

.method static inherited_from_a_package_class(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    sget v0, Lother/Base;->inherited:I
    sput v0, LMain;->progress:I
    return-void
.end method

.method static package_method_is_not_overridden(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    invoke-virtual {p0}, Lother/Base;->named()I
    move-result v0
    sput v0, LMain;->progress:I
    return-void
.end method

.method static handler_for_a_missing_class(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    :try
    const/4 v0, 0
    div-int/2addr v0, v0
    :wrong
    .catch LMissing; {:try .. :wrong} :wrong
    return-void
.end method

.method static class_outside_the_image(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    const/16 v0, 65
    invoke-static {v0}, Ljava/lang/Character;->valueOf(C)Ljava/lang/Character;
    move-result-object v0
    invoke-virtual {v0}, Ljava/lang/Character;->charValue()C
    move-result v0
    sput v0, LMain;->progress:I
    return-void
.end method

.method static uninitialised_class_in_the_image(LMain;)V
    .registers 3
    const/4 v0, 1
    sput v0, LMain;->progress:I
    const/16 v0, -7
    invoke-static {v0}, Ljava/lang/Short;->valueOf(S)Ljava/lang/Short;
    move-result-object v0
    invoke-virtual {v0}, Ljava/lang/Number;->intValue()I
    move-result v0
    sput v0, LMain;->progress:I
    return-void
.end method

.method static attempt(ILMain;)V
    .registers 2
    packed-switch p0, :cases
    return-void
    :missing_class_new
    invoke-static {p1}, LMain;->missing_class_new(LMain;)V
    return-void
    :missing_class_array
    invoke-static {p1}, LMain;->missing_class_array(LMain;)V
    return-void
    :missing_class_constant
    invoke-static {p1}, LMain;->missing_class_constant(LMain;)V
    return-void
    :missing_class_cast
    invoke-static {p1}, LMain;->missing_class_cast(LMain;)V
    return-void
    :missing_class_test
    invoke-static {p1}, LMain;->missing_class_test(LMain;)V
    return-void
    :missing_class_static
    invoke-static {p1}, LMain;->missing_class_static(LMain;)V
    return-void
    :missing_class_call
    invoke-static {p1}, LMain;->missing_class_call(LMain;)V
    return-void
    :missing_superclass
    invoke-static {p1}, LMain;->missing_superclass(LMain;)V
    return-void
    :missing_field_read
    invoke-static {p1}, LMain;->missing_field_read(LMain;)V
    return-void
    :missing_field_wide_write
    invoke-static {p1}, LMain;->missing_field_wide_write(LMain;)V
    return-void
    :missing_field_static_write
    invoke-static {p1}, LMain;->missing_field_static_write(LMain;)V
    return-void
    :missing_method_virtual
    invoke-static {p1}, LMain;->missing_method_virtual(LMain;)V
    return-void
    :missing_method_static
    invoke-static {p1}, LMain;->missing_method_static(LMain;)V
    return-void
    :missing_method_interface
    invoke-static {p1}, LMain;->missing_method_interface(LMain;)V
    return-void
    :private_field
    invoke-static {p1}, LMain;->private_field(LMain;)V
    return-void
    :package_field
    invoke-static {p1}, LMain;->package_field(LMain;)V
    return-void
    :final_field
    invoke-static {p1}, LMain;->final_field(LMain;)V
    return-void
    :private_method
    invoke-static {p1}, LMain;->private_method(LMain;)V
    return-void
    :package_class
    invoke-static {p1}, LMain;->package_class(LMain;)V
    return-void
    :static_as_instance
    invoke-static {p1}, LMain;->static_as_instance(LMain;)V
    return-void
    :instance_as_static
    invoke-static {p1}, LMain;->instance_as_static(LMain;)V
    return-void
    :abstract_class
    invoke-static {p1}, LMain;->abstract_class(LMain;)V
    return-void
    :abstract_method
    invoke-static {p1}, LMain;->abstract_method(LMain;)V
    return-void
    :miranda_method
    invoke-static {p1}, LMain;->miranda_method(LMain;)V
    return-void
    :unimplemented_interface_method
    invoke-static {p1}, LMain;->unimplemented_interface_method(LMain;)V
    return-void
    :foreign_interface
    invoke-static {p1}, LMain;->foreign_interface(LMain;)V
    return-void
    :inherited_from_a_package_class
    invoke-static {p1}, LMain;->inherited_from_a_package_class(LMain;)V
    return-void
    :package_method_is_not_overridden
    invoke-static {p1}, LMain;->package_method_is_not_overridden(LMain;)V
    return-void
    :handler_for_a_missing_class
    invoke-static {p1}, LMain;->handler_for_a_missing_class(LMain;)V
    return-void
    :class_outside_the_image
    invoke-static {p1}, LMain;->class_outside_the_image(LMain;)V
    return-void
    :uninitialised_class_in_the_image
    invoke-static {p1}, LMain;->uninitialised_class_in_the_image(LMain;)V
    return-void
    :unimplemented_by_a_known_class
    invoke-static {p1}, LMain;->unimplemented_by_a_known_class(LMain;)V
    return-void
    :cases
    .packed-switch 0
        :missing_class_new
        :missing_class_array
        :missing_class_constant
        :missing_class_cast
        :missing_class_test
        :missing_class_static
        :missing_class_call
        :missing_superclass
        :missing_field_read
        :missing_field_wide_write
        :missing_field_static_write
        :missing_method_virtual
        :missing_method_static
        :missing_method_interface
        :private_field
        :package_field
        :final_field
        :private_method
        :package_class
        :static_as_instance
        :instance_as_static
        :abstract_class
        :abstract_method
        :miranda_method
        :unimplemented_interface_method
        :foreign_interface
        :inherited_from_a_package_class
        :package_method_is_not_overridden
        :handler_for_a_missing_class
        :class_outside_the_image
        :uninitialised_class_in_the_image
        :unimplemented_by_a_known_class
    .end packed-switch
.end method

# Each case runs twice, since a failed resolution must not fill any cache.
.method public static main([Ljava/lang/String;)V
    .registers 5
    const/4 v0, 0
    sget-object v1, Ljava/lang/System;->out:Ljava/io/PrintStream;
    :next
    const/4 v2, 0
    sput v2, LMain;->progress:I
    new-instance v2, LMain;
    invoke-direct {v2}, LMain;-><init>()V
    div-int/lit8 v3, v0, 2
    invoke-virtual {v1, v3}, Ljava/io/PrintStream;->print(I)V
    const-string v4, " "
    invoke-virtual {v1, v4}, Ljava/io/PrintStream;->print(Ljava/lang/String;)V
    :try
    invoke-static {v3, v2}, LMain;->attempt(ILMain;)V
    :tried
    .catchall {:try .. :tried} :failed
    goto :report
    :failed
    move-exception v2
    invoke-virtual {v2}, Ljava/lang/Object;->getClass()Ljava/lang/Class;
    move-result-object v2
    invoke-virtual {v2}, Ljava/lang/Class;->getName()Ljava/lang/String;
    move-result-object v2
    invoke-virtual {v1, v2}, Ljava/io/PrintStream;->print(Ljava/lang/String;)V
    invoke-virtual {v1, v4}, Ljava/io/PrintStream;->print(Ljava/lang/String;)V
    :report
    sget v2, LMain;->progress:I
    invoke-virtual {v1, v2}, Ljava/io/PrintStream;->println(I)V
    add-int/lit8 v0, v0, 1
    const/16 v2, 64
    if-lt v0, v2, :next
    return-void
.end method
