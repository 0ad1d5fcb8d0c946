# Each case is one method in a class of its own, which is LThis; within the case. Its heading gives
# the method, the verdict, and for a failure a part of the message. `Untyped` is a soft verdict with
# no analysis. Methods have four registers besides their arguments.

.class public LBase;
.field public count:I
.field public final fixed:I
.field private secret:I
.field public static name:Ljava/lang/String;
.method public constructor <init>()V
  .registers 1
  invoke-direct {p0}, Ljava/lang/Object;-><init>()V
  return-void
.end method
.method public native run()V
.end method
.method public static native take(JLBase;)V
.end method
.class public LLeft;
.super LBase;
.method public native left()V
.end method
.class public LRight;
.super LBase;
.class public interface abstract LFace;
.method public abstract call()V
.end method
.class Lother/Hidden;

== static m()F | Verified
const/4 v0, 0
add-int v1, v0, v0
add-float v2, v0, v0
monitor-enter v0
monitor-exit v0
return v2
== static m(Ljava/lang/String;)I | Hard | v4 holds java.lang.String, but add-int needs int
add-int v0, p0, p0
return v0
== static m()I | Hard | v0 holds nothing yet
return v0
== static m(IF)I | Hard | v4 holds no one type
if-eqz p0, :join
move p0, p1
:join
return p0
== static m(IF)V | Untyped | but move needs an int or float
if-eqz p0, :join
move p0, p1
:join
move v0, p0
return-void
== static m(J)J | Hard | v5 holds zero or null, but return-wide needs the upper half of a long
const/4 p1, 0
return-wide p0
== static m(J)J | Verified
move-wide v0, p0
move-wide v1, v0
return-wide v1
== static m(J)D | Hard | holds long, but return-wide needs double
return-wide p0
== static m(IJ)D | Untyped | holds long, but return-wide needs double
const-wide/16 v0, 0
if-eqz p0, :join
move-wide v0, p1
:join
return-wide v0
== static m(I)B | Verified
return p0
== static m(S)C | Hard | holds short, but return needs char
return p0
== static m()B | Hard | holds a constant short
const/16 v0, 200
return v0
== static m()I | Hard | return-void in a method that returns int
return-void
== static m()V | Hard | runs off the end
nop
== static m()V | Hard | it uses v9, but the method has 4 registers
return-void
const/4 v9, 0
== static m()V | Hard | only goto/32 may jump to itself
:spin
goto :spin
== static m()V | Verified
:spin
goto/32 :spin
== static m(I)V | Hard | keys do not ascend
sparse-switch p0, :table
:end
return-void
:table
.sparse-switch
2 -> :end
2 -> :end
.end sparse-switch
== static m(I)V | Hard | reaches a table of data
packed-switch p0, :table
:end
nop
:table
.packed-switch 0
:end
.end packed-switch
== static m(FF)V | Hard | holds float, but if-eq needs an int or a reference
if-eq p0, p1, :end
:end
return-void
== static m(LBase;I)V | Hard | holds int, but if-ne needs a reference
if-ne p0, p1, :end
:end
return-void
== static m(LLeft;LRight;)LBase; | Verified
if-eqz p0, :join
move-object p0, p1
:join
return-object p0
== static m(LLeft;LRight;)LLeft; | Hard | holds Base, but return-object needs Left
if-eqz p0, :join
move-object p0, p1
:join
return-object p0
== static m([LLeft;[LRight;)[LBase; | Verified
if-eqz p0, :join
move-object p0, p1
:join
return-object p0
== static m(LBase;)LFace; | Verified
invoke-interface {p0}, LFace;->call()V
return-object p0
== static m(LBase;)V | Verified
instance-of v0, p0, LLeft;
if-eqz v0, :end
invoke-virtual {p0}, LLeft;->left()V
:end
return-void
== static m(LBase;)V | Soft | holds Base, but invoke-virtual needs Left
instance-of v0, p0, LLeft;
if-nez v0, :end
invoke-virtual {p0}, LLeft;->left()V
:end
return-void
== static m(I)V | Hard | but check-cast needs a reference
check-cast p0, LBase;
return-void
== static m([F)F | Verified
array-length v0, p0
aget v0, p0, v0
return v0
== static m([BI)V | Hard | holds byte[], but aget-boolean needs boolean[]
aget-boolean v0, p0, p1
return-void
== static m([JID)V | Hard | holds double, but aput-wide needs long
aput-wide p2, p0, p1
return-void
== static m([[LGone;I)LGone; | Verified
aget-object v0, p0, p1
aget-object v0, v0, p1
return-object v0
== static m([S)V | Hard | needs an array of 4-byte elements
fill-array-data p0, :data
return-void
:data
.array-data 4
1
.end array-data
== static m(F)V | Hard | but filled-new-array needs int
filled-new-array {p0}, [I
return-void
== static m()LBase; | Verified
new-instance v0, LBase;
move-object v1, v0
invoke-direct {v0}, LBase;-><init>()V
return-object v1
== static m()V | Hard | holds an unconstructed Base, but invoke-virtual needs a constructed object
new-instance v0, LBase;
invoke-virtual {v0}, LBase;->run()V
return-void
== static m(LBase;)V | Hard | needs an unconstructed object
invoke-direct {p0}, LBase;-><init>()V
return-void
== static m()V | Soft | Face is abstract
new-instance v0, LFace;
return-void
== public constructor <init>()V | Hard | needs a constructed object
iget v0, p0, LBase;->count:I
return-void
== public constructor <init>()V | Untyped | returns without calling another
return-void
== static m(LBase;)V | Soft | int Base.secret is not accessible
iget v0, p0, LBase;->secret:I
return-void
== static m(LBase;I)V | Soft | is final, and of another class
iput p1, p0, LBase;->fixed:I
return-void
== static m()V | Soft | is not static
sget v0, LBase;->count:I
return-void
== static m(LBase;)V | Hard | iget-wide is for another type
iget-wide v0, p0, LBase;->count:I
return-void
== static m(Ljava/lang/String;)V | Untyped | holds java.lang.String, but iget needs Base
iget v0, p0, LBase;->count:I
return-void
== static m(LBase;)V | Soft | but sput-object needs java.lang.String
sput-object p0, LBase;->name:Ljava/lang/String;
return-void
== static m()V | Soft | other.Hidden is not accessible
const-class v0, Lother/Hidden;
return-void
== static m(LBase;)I | Verified
invoke-static {p0}, LGone;->f(LLeft;)I
move-result v0
iget v0, p0, LBase;->gone:I
return v0
== static m(I)V | Untyped | holds int, but invoke-static needs a reference
invoke-static {p0}, LGone;->f(LLeft;)V
return-void
== static m(LGone;)LBase; | Soft | Gone (unresolved)
return-object p0
== static m()V | Soft | there is no method void Base.gone()
invoke-static {}, LBase;->gone()V
return-void
== static m(LFace;)V | Soft | invoke-virtual is the wrong call
invoke-virtual {p0}, LFace;->call()V
return-void
== static m(J)V | Hard | it passes 2 registers, but void Base.take(long, Base) takes 3
invoke-static {p0, p1}, LBase;->take(JLBase;)V
return-void
== static m(JLBase;)V | Untyped | the wide argument v4 is not followed by v5
invoke-static {p0, p0, p2}, LBase;->take(JLBase;)V
return-void
== private m()V | Hard | is private, so it needs invoke-direct
invoke-virtual {p0}, LThis;->m()V
return-void
== static m(LBase;)V | Hard | the call before it returns nothing
invoke-virtual {p0}, LBase;->run()V
move-result v0
return-void
== static m(I)I | Hard | v0 holds nothing yet
:start
div-int v0, p0, p0
:end
return v0
:handler
return v0
.catchall {:start .. :end} :handler
== static m(I)Ljava/lang/RuntimeException; | Verified
:start
div-int v0, p0, p0
:end
const/4 v0, 0
return-object v0
:handler
move-exception v0
return-object v0
.catch Ljava/lang/ArithmeticException; {:start .. :end} :handler
.catch Ljava/lang/NullPointerException; {:start .. :end} :handler
== static m()V | Hard | reaches move-exception without an exception
nop
move-exception v0
return-void
== static m(LBase;)V | Soft | but throw needs java.lang.Throwable
throw p0
== static m(LBase;)V | Hard | returns while a monitor is held
monitor-enter p0
return-void
== static m(LBase;)V | Hard | no monitor is held
monitor-exit p0
return-void
== static m(LBase;)V | Hard | has no catch-all
monitor-enter p0
:start
invoke-virtual {p0}, LBase;->run()V
:end
monitor-exit p0
return-void
.catch Ljava/lang/Error; {:start .. :end} :end
